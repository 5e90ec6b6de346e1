package chaos

import (
	"context"
	"slices"
	"testing"
)

type sharesTold []float64

func (s *sharesTold) LoseMessages(_ context.Context, share float64) error {
	*s = append(*s, share)
	return nil
}

func TestOverlappingMessageLosses(t *testing.T) {
	var told sharesTold
	fc := faultContext{targets: &Targets{Messenger: &told}}
	var undos []undoFunc
	for _, fault := range []MessageLoss{{Share: 1}, {Share: 0.5}} {
		undo, err := fault.apply(t.Context(), fc)
		if err != nil {
			t.Fatal(err)
		}
		undos = append(undos, undo)
	}
	for _, undo := range undos {
		if err := undo(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	if want := (sharesTold{1, 1, 0.5, 0}); !slices.Equal(told, want) {
		t.Errorf("the service was told %v, want %v", told, want)
	}
}
