package durable

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"
)

func TestWhatWasReadDoesNotStayResident(t *testing.T) {
	r := newRig(t, tempFile(t), configWith(1<<30, 1<<30))
	for i := range 64 {
		r.add(task{ID: fmt.Sprint(i), Bytes: 1 << 20})
	}
	r.reopen()
	for _, err := range r.Read(Filter{}) {
		if err != nil {
			t.Fatal(err)
		}
	}
	mappings, err := os.ReadFile("/proc/self/smaps")
	if err != nil {
		t.Fatal(err)
	}
	found := regexp.MustCompile(`(?s)` + regexp.QuoteMeta(r.place.name) + `\n.*?Rss: +(\d+) kB`).FindSubmatch(mappings)
	if found == nil {
		t.Fatal("the file is not mapped")
	}
	if kib, _ := strconv.Atoi(string(found[1])); kib > 16<<10 {
		t.Errorf("after 64 MiB were read, %d KiB are resident", kib)
	}
}
