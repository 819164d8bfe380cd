package local

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"fission.local/fission/pkg/server"
)

type notes []string

func (n *notes) Step(_ string, run func() error) error { return run() }
func (n *notes) Notef(format string, args ...any)      { *n = append(*n, fmt.Sprintf(format, args...)) }

func TestOnlyAPortThatNobodyChoseGivesWay(t *testing.T) {
	// If this fails, another program holds the port, which does as well.
	if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", defaultPort)); err == nil {
		defer listener.Close()
	}
	var said notes
	if port, err := choosePort("127.0.0.1", nil, nil, &said); err != nil || port == defaultPort || len(said) != 1 {
		t.Errorf("with no choice: port %d, %v, %q", port, err, said)
	}
	if _, err := choosePort("127.0.0.1", new(defaultPort), nil, &said); err == nil ||
		!strings.Contains(err.Error(), "--port") {
		t.Errorf("with that port chosen: %v", err)
	}
	for _, given := range []*int{nil, new(0), new(defaultPort)} {
		if port, err := choosePort("127.0.0.1", given, new(defaultPort), &said); err != nil || port != defaultPort {
			t.Errorf("with that port remembered: port %d, %v", port, err)
		}
	}
}

func TestWhatIsGivenOverlaysWhatIsRemembered(t *testing.T) {
	remembered := UpOptions{Driver: Kind, Listen: "0.0.0.0", Port: new(8080), Workers: 2,
		Settings: server.Settings{
			Limits: server.Limits{Builds: 3, LogBytes: 4}, WorkflowURL: "http://old", WatchAnyNamespace: true,
		}}
	given := UpOptions{Driver: Auto, Port: new(0), Settings: server.Settings{Limits: server.Limits{Builds: 5}},
		TurnOff: func(settings *server.Settings) { settings.WatchAnyNamespace = false }}
	got, err := Home{}.complete(t.Context(), given, remembered, &notes{})
	want := server.Settings{Limits: server.Limits{Builds: 5, LogBytes: 4}, WorkflowURL: "http://old", Exposed: true}
	if err != nil || got.Driver != Kind || got.Workers != 2 ||
		got.Settings != want || got.routerURL() != "http://127.0.0.1:8080" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestTheServerLogKeepsItsLatestLinesWithinTwiceItsLimit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "server.log")
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	log := &boundedLog{file: file, path: path, limit: 10}
	for i := range 100 {
		fmt.Fprintln(log, i)
	}
	older, _ := os.ReadFile(path + ".1")
	newer, _ := os.ReadFile(path)
	if len(older) > 10 || len(newer) > 10 || !strings.HasSuffix(string(older)+string(newer), "96\n97\n98\n99\n") {
		t.Errorf("got %q and %q", older, newer)
	}
}

func TestAnInterruptedConnectDoesNotCallTheClusterStopped(t *testing.T) {
	home := Home{Dir: t.TempDir()}
	err := errors.Join(home.writeState(UpOptions{Driver: Kind, Port: new(0)}),
		newKind(home, UpOptions{Port: new(0)}).write(kindRecord{Token: "token"}))
	if err != nil {
		t.Fatal(err)
	}
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	if _, err := home.Connect(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
