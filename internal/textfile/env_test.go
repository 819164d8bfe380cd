package textfile

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
)

func readEnvText(t *testing.T, text string) (map[string]string, error) {
	file := filepath.Join(t.TempDir(), ".env")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return ReadEnv(file)
}

func TestAnEnvFileReadsAlikeHoweverItIsSaved(t *testing.T) {
	const clean = `A=1
# a note, with 'quotes' and A=2 # more

export B = "two é" # a note
C='$x#y'
D=a=b#c
E=
F= # nothing
G=1 # one # two
PASSWORD=pa$WORD${Z}$(id)\$
QUOTED="$A ${Z} # kept"
LITERAL='${A}'
H=it's # c # d
I= ` + "`it's \"so\"`" + ` # a note
J=#fff
my-key.x=C:\dir\new
ESCAPES="a\nb \"c\" C:\dir \\ \"d\""
JSON='{"a":"x\"y\n"}'
PEM="-----BEGIN-----
k=v # kept
-----END-----"
LAST=end
`
	want := map[string]string{
		"A": "1", "B": "two é", "C": "$x#y", "D": "a=b#c", "E": "", "F": "", "G": "1",
		"PASSWORD": `pa$WORD${Z}$(id)\$`, "QUOTED": "$A ${Z} # kept", "my-key.x": `C:\dir\new`,
		"LITERAL": "${A}", "H": "it's", "I": `it's "so"`, "J": "#fff",
		"ESCAPES": "a\nb \"c\" C:\\dir \\ \"d\"", "JSON": `{"a":"x\"y\n"}`,
		"PEM": "-----BEGIN-----\nk=v # kept\n-----END-----", "LAST": "end",
	}
	windows := "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n")
	little, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(windows)))
	big, _ := binary.Append(nil, binary.BigEndian, utf16.Encode([]rune(windows)))
	for _, text := range []string{clean, strings.TrimSpace(clean), windows, string(little), string(big)} {
		got, err := readEnvText(t, text)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%q: %v\n%s", text, err, diff)
		}
	}
}

func TestABadEnvFileIsRefusedByLineWithoutShowingAValue(t *testing.T) {
	for text, want := range map[string]string{
		"A=1\nswordfish":                     ".env:2: write KEY=VALUE",
		"A='1\n2'\nB=\"swordfish\nC=3\n":     ".env:3: write KEY=VALUE",
		"two words=swordfish\n":              ".env:1: write KEY=VALUE",
		"HOST=a\nURL=swordfish@${HOST}/b\n":  ".env:2: the value of URL names the variable HOST",
		"A=1\n\n=swordfish\n":                ".env:3: write KEY=VALUE",
		"A=1\nB='sword' swordfish\n":         ".env:2: write KEY=VALUE",
		"A=swordfish\nB=caf\xe9 swordfish\n": ":2: this line is not UTF-8, but probably Windows-1252",
	} {
		_, err := readEnvText(t, text)
		if message := fmt.Sprint(err); !strings.Contains(message, want) || strings.Contains(message, "swordfish") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestAProjectsOwnEnvFileIsExpanded(t *testing.T) {
	file := filepath.Join(t.TempDir(), ".env")
	if err := os.WriteFile(file, []byte("A=1\nB=\"${A}-${A:-2}-${Z}\"\nC='${A}'\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got, err := ReadExpandedEnv(file); fmt.Sprint(got, err) != "map[A:1 B:1-1-${Z} C:${A}] <nil>" {
		t.Error(got, err)
	}
}

func FuzzAValueInSingleQuotesIsKept(f *testing.F) {
	for _, seed := range []string{"", "plain", `"`, " spaced ", "a=b #c", "two\nk=v # lines", `$A\`, `\\"`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		got, _ := parseEnv("KEY='" + value + "'")
		if !strings.Contains(value, "'") && (len(got) != 1 || got[0].value != value) {
			t.Errorf("%q came back as %v", value, got)
		}
	})
}
