package specdir

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
)

// Label makes a valid name out of any text, such as a file's name. It returns fallback if nothing is left.
func Label(text, fallback string) string {
	words := regexp.MustCompile(`[a-z0-9]+`).FindAllString(strings.ToLower(text), -1)
	return cmp.Or(strings.TrimRight(fmt.Sprintf("%.63s", strings.Join(words, "-")), "-"), fallback)
}
