package cmdflags

import (
	"net/url"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestAQueryArrivesAsItWasGiven(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.String().Draw(t, "value")
		path, err := requestPath("a b/c%2Fd?first=1", []string{"key=" + value})
		if err != nil {
			t.Fatal(err)
		}
		address, err := url.Parse(path)
		if err != nil || address.Query().Get("key") != value || address.Query().Get("first") != "1" ||
			!strings.HasPrefix(address.Path, "/a b/c") {
			t.Fatalf("got %q, %v", path, err)
		}
	})
}
