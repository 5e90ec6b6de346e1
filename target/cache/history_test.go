package cache

import "testing"

func TestMostSeenDoesNotVisitEveryProductOfALongTail(t *testing.T) {
	// The sample has 100,000 reads: 50 of each hot product, and 75,000 over the tail.
	const hot, top, tail = 500, 1000, 1e12
	c := Config{History: History{{1, hot, 0.25 / hot}, {hot + 1, tail, 0.75 / tail}}}
	seen := c.mostSeen(0, top)
	if len(seen) != top {
		t.Fatalf("it gave %d products, want %d", len(seen), top)
	}
	var hotReads, inFirstHalf int
	for i, s := range seen {
		isHot := s.id <= hot
		switch {
		case isHot != (i < hot) || s.id > tail || s.count < 1:
			t.Fatalf("place %d has %+v", i, s)
		case isHot:
			hotReads += int(s.count)
		case s.id < tail/2:
			inFirstHalf++
		}
	}
	if hotReads < 24_500 || hotReads > 25_500 || inFirstHalf < 200 || inFirstHalf > 300 {
		t.Errorf("hot products had %d reads, and %d of the others are in the tail's first half", hotReads, inFirstHalf)
	}
}
