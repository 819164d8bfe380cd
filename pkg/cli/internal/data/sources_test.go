package data

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
)

func TestAnEnvFileReadsAlikeHoweverItIsSaved(t *testing.T) {
	const clean = "A=1\n# note\n\nexport B = \"two é\"\nC='$x#y'\nD=a=b\nE=\n"
	want := values{"A": []byte("1"), "B": []byte("two é"), "C": []byte("$x#y"), "D": []byte("a=b"), "E": {}}
	windows := "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n")
	little, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(windows)))
	big, _ := binary.Append(nil, binary.BigEndian, utf16.Encode([]rune(windows)))
	for _, text := range []string{clean, strings.TrimSpace(clean), windows, string(little), string(big)} {
		file := filepath.Join(t.TempDir(), ".env")
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := (&sources{envFiles: []string{file}}).read()
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%q: %v\n%s", text, err, diff)
		}
	}
}

func FuzzParseEnv(f *testing.F) {
	for _, seed := range []string{"", "plain", `"`, `'a' b`, " spaced ", "a=b#c", "two\nlines"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		const secret = "swordfish"
		for _, text := range []string{value + secret, "KEY=" + value + secret} {
			if err := parseEnv(text, values{}); err != nil && strings.Contains(err.Error(), secret) {
				t.Errorf("the error shows a value: %v", err)
			}
		}
		got := values{}
		if err := parseEnv("KEY='"+value+"'", got); !strings.Contains(value, "\n") &&
			(err != nil || string(got["KEY"]) != value) {
			t.Errorf("%q in quotes came back as %q, %v", value, got["KEY"], err)
		}
	})
}
