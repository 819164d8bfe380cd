package budget

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// forRandomItems has few distinct sizes and times, so that many items are worth the same.
func forRandomItems(t *testing.T, holds func(items []Item, limit int64, random *rand.Rand) bool) {
	t.Helper()
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		items := make([]Item, random.IntN(20))
		for n, second := range random.Perm(len(items)) {
			items[n] = Item{
				Bytes: 1 << 20 << random.IntN(8), Saves: time.Duration(random.IntN(6)) * time.Second,
				Used: time.Unix(int64(second), 0),
			}
		}
		if limit := random.Int64N(400 << 20); !holds(items, limit, random) {
			t.Fatalf("seed %d: %v within %d keeps %v", seed, items, limit, Fit(items, limit))
		}
	}
}

func kept(items []Item, limit int64) (found []Item) {
	for n, keep := range Fit(items, limit) {
		if keep {
			found = append(found, items[n])
		}
	}
	slices.SortFunc(found, func(a, b Item) int { return a.Used.Compare(b.Used) })
	return found
}

func total(items []Item) (bytes int64) {
	for _, item := range items {
		bytes += item.Bytes
	}
	return bytes
}

func TestWhatIsKeptFits(t *testing.T) {
	forRandomItems(t, func(items []Item, limit int64, _ *rand.Rand) bool { return total(kept(items, limit)) <= limit })
}

func TestAnItemOnlyGivesWayToBetterOnes(t *testing.T) {
	forRandomItems(t, func(items []Item, limit int64, _ *rand.Rand) bool {
		for n, keep := range Fit(items, limit) {
			own := items[n]
			better := slices.DeleteFunc(kept(items, limit), func(other Item) bool {
				ahead := other.Saves.Milliseconds()*own.Bytes - own.Saves.Milliseconds()*other.Bytes
				return ahead < 0 || ahead == 0 && !other.Used.After(own.Used)
			})
			if keep != (total(better)+own.Bytes <= limit) {
				return false
			}
		}
		return true
	})
}

func TestTheOrderOfItemsDoesNotMatter(t *testing.T) {
	forRandomItems(t, func(items []Item, limit int64, random *rand.Rand) bool {
		before := kept(items, limit)
		random.Shuffle(len(items), func(a, b int) { items[a], items[b] = items[b], items[a] })
		return slices.Equal(before, kept(items, limit))
	})
}

func TestDroppingWhatDoesNotFitSettlesIt(t *testing.T) {
	forRandomItems(t, func(items []Item, setting int64, random *rand.Rand) bool {
		free := random.Int64N(200) << 20
		left := kept(items, Limit(setting, total(items), free))
		free += total(items) - total(left)
		return total(left) <= free && slices.Equal(left, kept(left, Limit(setting, total(left), free)))
	})
}

func TestUnknownFreeMemoryLeavesTheSetting(t *testing.T) {
	if got := Limit(1<<30, 1<<29, math.MaxInt64); got != 1<<30 {
		t.Errorf("the limit is %d", got)
	}
}
