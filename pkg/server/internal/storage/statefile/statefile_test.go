package statefile

import (
	"slices"
	"sync"
	"testing"
)

// What a reader finds at any moment is what a kill at that moment would leave.
func TestAFileIsNeverFoundHalfWritten(t *testing.T) {
	file, value := File{Folder: Local(t.TempDir()), Name: "watches"}, slices.Repeat([]string{"pod"}, 5000)
	if err := file.Write(value); err != nil {
		t.Fatal(err)
	}
	var writer sync.WaitGroup
	defer writer.Wait()
	done := make(chan struct{})
	writer.Go(func() {
		defer close(done)
		for range 50 {
			if err := file.Write(value); err != nil {
				t.Error(err)
			}
		}
	})
	for {
		var found []string
		if err := file.Read(&found); err != nil || len(found) != len(value) {
			t.Fatalf("found %d of %d items, and the error %v", len(found), len(value), err)
		}
		select {
		case <-done:
			return
		default:
		}
	}
}

func TestNilEmptiesAFile(t *testing.T) {
	file := File{Folder: Local(t.TempDir()), Name: "undo"}
	for _, value := range [][]string{nil, {"write"}, nil} {
		var found []string
		if err := file.Write(value); err != nil {
			t.Fatal(err)
		}
		if err := file.Read(&found); err != nil || !slices.Equal(found, value) {
			t.Errorf("wrote %q, and found %q with the error %v", value, found, err)
		}
	}
}
