package chaos

import (
	"os"
	"reflect"
	"regexp"
	"testing"
)

// A plain *T in Kinds would decode just as well, but the compiler would not check its methods.
func TestEveryKindIsListedThroughKindOf(t *testing.T) {
	listed := regexp.MustCompile(`(?m)^\t\w+ +kindOf\[\w+\] `).FindAll(must(os.ReadFile("fault.go")), -1)
	if all := reflect.TypeFor[Kinds]().NumField(); len(listed) != all {
		t.Errorf("only %d of the %d fields of Kinds have the type kindOf[T]", len(listed), all)
	}
}
