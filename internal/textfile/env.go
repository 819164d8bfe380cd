package textfile

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"strings"

	"github.com/joho/godotenv"
)

// ReadEnv reads a dotenv file. A "$" in a value stays as it is, and no error shows a value.
func ReadEnv(path string) (map[string]string, error) {
	text, err := ReadUTF8(path)
	if err != nil {
		return nil, err
	}
	values, ok := parseEnv(string(text))
	if !ok {
		return nil, fmt.Errorf(`%s:%d: write KEY=VALUE, with a key of letters, digits, "-", "_" and ".", `+
			"and close each quote", path, badLine(string(text)))
	}
	return values, nil
}

// parseEnv hides from the library what it would damage, as words that no file has. It would expand "$", refuse "-"
// in a key, drop backslashes and a last escaped quote, and start a comment at the last "#" instead of the first.
func parseEnv(text string) (values map[string]string, ok bool) {
	word := "W" + rand.Text()
	dollar, dash, backslash, quote, comment := word+"1", word+"2", word+"3", word+"4", word+"5"
	text = strings.NewReplacer(
		"$", dollar, "-", dash, `\\`, `\`+backslash, `\"`, `\`+quote, `\n`, `\n`, `\r`, `\r`, `\`, backslash,
	).Replace(text)
	text = regexp.MustCompile(`(?m)^([^='"\n]+=[^'"\n]*?)([ \t]+#)`).ReplaceAllString(text, "${1}"+comment+"${2}")
	parsed, err := godotenv.Unmarshal(text + "\n")
	restore := strings.NewReplacer(dollar, "$", dash, "-", backslash, `\`, quote, `"`, comment, "")
	validKey := regexp.MustCompile(`^[-.\w]+$`)
	values = map[string]string{}
	for key, value := range parsed {
		// Only a quoted value has several lines, and it has no comments.
		if !strings.Contains(value, "\n") {
			value, _, _ = strings.Cut(value, comment)
		}
		if key = restore.Replace(key); !validKey.MatchString(key) {
			return nil, false
		}
		values[key] = restore.Replace(value)
	}
	return values, err == nil
}

// badLine is the number of the line at which the first entry starts that cannot be read.
func badLine(text string) int {
	lines, start := strings.SplitAfter(text, "\n"), 0
	const longestEntry = 200
	for end := 1; end <= min(len(lines), start+longestEntry); end++ {
		if _, ok := parseEnv(strings.Join(lines[start:end], "")); ok {
			start = end
		}
	}
	return start + 1
}
