package cluster

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"

	"fission.local/fission/internal/limits"
	"fission.local/fission/pkg/cli/internal/command"
	"fission.local/fission/pkg/server"
)

// asSettings makes each flag a setting whose variable is named after it.
func asSettings(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		command.Setting(flags, name, "FISSION_"+strings.ToUpper(strings.ReplaceAll(name, "-", "_")))
	}
}

// settingsFlags adds the flags that configure an installation, on any backend. What it returns
// turns off the remembered settings that were given as false or "".
func settingsFlags(flags *pflag.FlagSet, settings *server.Settings) (turnOff func(*server.Settings)) {
	bytes := func(name string, value *int64, standard int64, usage string) {
		flags.Var(size{value}, name, fmt.Sprintf("%s (default %s)", usage, size{&standard}))
		asSettings(flags, name)
	}
	number := func(name string, value *int, standard int, usage string) {
		flags.Var(count{value, 1}, name, fmt.Sprintf("%s (default %d)", usage, standard))
		asSettings(flags, name)
	}
	chosen, standard := &settings.Limits, limits.Default()
	bytes("max-archive-size", &chosen.ArchiveBytes, standard.ArchiveBytes, "Largest archive")
	bytes("max-unpacked-size", &chosen.UnpackedBytes, standard.UnpackedBytes, "Most that an archive may unpack to")
	number("max-unpacked-entries", &chosen.UnpackedEntries, standard.UnpackedEntries, "Most files in an archive")
	bytes("max-object-size", &chosen.ObjectBytes, standard.ObjectBytes, "Largest API object")
	bytes("max-body-size", &chosen.BodyBytes, standard.BodyBytes, "Largest request body that a built-in runtime takes")
	number("max-waiting-requests", &chosen.WaitingRequests, standard.WaitingRequests, "Most requests that wait for one function, per router")
	number("max-connections", &chosen.Connections, standard.Connections, "Most clients of one router")
	bytes("max-log-size", &chosen.LogBytes, standard.LogBytes, "Log kept for one function")
	number("max-builds", &chosen.Builds, standard.Builds, "Most builds at a time")
	number("build-timeout", &chosen.BuildSeconds, standard.BuildSeconds, "Seconds that a build may take")
	number("pool-idle-timeout", &chosen.PoolIdleSeconds, standard.PoolIdleSeconds, "Seconds after which an unused pool empties")
	bytes("max-message-size", &chosen.MessageBytes, standard.MessageBytes, "Largest message on a topic")
	bytes("max-topic-size", &chosen.TopicBytes, standard.TopicBytes, "Messages kept on one topic")
	number("max-topics", &chosen.Topics, standard.Topics, "Most topics in one namespace")
	flags.BoolVar(&settings.WatchAnyNamespace, "watch-any-namespace", false, "Let watch triggers read namespaces other than their own")
	asSettings(flags, "watch-any-namespace")
	flags.Func("workflow-url", "The `URL` of a workflow API server, for the controller to proxy", func(text string) error {
		if address, err := url.Parse(text); text != "" && (err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https") {
			return errors.New("write a URL such as http://workflows.example.com")
		}
		settings.WorkflowURL = text
		return nil
	})
	asSettings(flags, "workflow-url")
	return func(remembered *server.Settings) {
		command.Set(flags, "watch-any-namespace", &remembered.WatchAnyNamespace, settings.WatchAnyNamespace)
		command.Set(flags, "workflow-url", &remembered.WorkflowURL, settings.WorkflowURL)
		command.Set(flags, "metrics-address", &remembered.MetricsAddress, settings.MetricsAddress)
	}
}

// count is a flag's value that has a minimum.
type count struct {
	value *int
	least int
}

func (c count) String() string { return strconv.Itoa(*c.value) }
func (c count) Type() string   { return "int" }

func (c count) Set(text string) error {
	number, err := strconv.ParseInt(text, 10, 32)
	if err != nil || int(number) < c.least {
		return fmt.Errorf("write a whole number from %d up", c.least)
	}
	*c.value = int(number)
	return nil
}

// size is a flag's value in bytes.
type size struct{ value *int64 }

func (s size) String() string { return resource.NewQuantity(*s.value, resource.BinarySI).String() }
func (s size) Type() string   { return "size" }

func (s size) Set(text string) error {
	quantity, err := resource.ParseQuantity(strings.TrimSuffix(text, "B"))
	// "64m" would be a fraction of a byte.
	if err != nil || quantity.Sign() <= 0 || quantity.CmpInt64(quantity.Value()) != 0 {
		return errors.New("write a size such as 512Ki, 64Mi or 2Gi")
	}
	*s.value = quantity.Value()
	return nil
}
