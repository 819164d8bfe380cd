package cmdflags

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"

	"fission.local/fission/internal/limits"
	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server"
)

// UpFlags adds the flags that shape a local cluster. What it returns gives the options once the command runs.
func UpFlags(cmd *cobra.Command) func() local.UpOptions {
	options, flags := local.UpOptions{Driver: local.Auto}, cmd.Flags()
	var port, httpsPort uint16
	var listen net.IP
	cmdutil.Choice(cmd, &options.Driver, "driver", "", "What runs the functions", local.Auto, local.Kind, local.Embedded)
	flags.Uint16Var(&port, "port", 0, "The router's `port`; 0 takes any free one (default 31314)")
	flags.Uint16Var(&httpsPort, "https-port", 0, "With --https, the router's `port` for that (default 443)")
	flags.IPVar(&listen, "listen", nil, "The router's IP `address` (default 127.0.0.1)")
	flags.StringVar(&options.NodeImage, "node-image", "", "kind: the `image` of the nodes")
	flags.Var(Count{&options.Workers, 0}, "workers", "kind: how many worker nodes to add")
	flags.Var(Count{&options.RouterReplicas, 1}, "router-replicas", "kind: how many routers to run (default 1)")
	flags.StringVar(&options.ServerImage, "server-image", "",
		"kind: the server's `image`, in place of one made from this program")
	flags.BoolVar(&options.RoutesOnly, "routes-only", false,
		"Close /fission-function/, so that only functions with a route are public")
	AsSettings(flags, "routes-only")
	options.TurnOff = InstallationFlags(flags, &options.Settings)
	flags.StringVar(&options.MetricsAddress, "metrics-address", "",
		"Serve an embedded cluster's Prometheus metrics at this `host:port`")
	AsSettings(flags, "driver", "port", "https-port", "listen", "node-image", "workers",
		"router-replicas", "server-image", "metrics-address")
	allowPathFlag(flags, &options)
	return func() local.UpOptions {
		cmdutil.Set(flags, "port", &options.Port, new(int(port)))
		cmdutil.Set(flags, "https-port", &options.HTTPSPort, new(int(httpsPort)))
		cmdutil.Set(flags, "listen", &options.Listen, listen.String())
		return options
	}
}

// AsSettings makes each flag a setting whose variable is named after it.
func AsSettings(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		cmdutil.Setting(flags, name, "FISSION_"+strings.ToUpper(strings.ReplaceAll(name, "-", "_")))
	}
}

// InstallationFlags adds the flags that configure an installation, on any backend. What it returns
// turns off the remembered settings that were given as false or "".
func InstallationFlags(flags *pflag.FlagSet, settings *server.Settings) (turnOff func(*server.Settings)) {
	bytes := func(name string, value *int64, standard int64, usage string) {
		flags.Var(Size{value}, name, fmt.Sprintf("%s (default %s)", usage, Size{&standard}))
		AsSettings(flags, name)
	}
	number := func(name string, value *int, standard int, usage string) {
		flags.Var(Count{value, 1}, name, fmt.Sprintf("%s (default %d)", usage, standard))
		AsSettings(flags, name)
	}
	chosen, standard := &settings.Limits, limits.Default()
	bytes("max-archive-size", &chosen.ArchiveBytes, standard.ArchiveBytes, "Largest archive")
	bytes("max-unpacked-size", &chosen.UnpackedBytes, standard.UnpackedBytes, "Most that an archive may unpack to")
	number("max-unpacked-entries", &chosen.UnpackedEntries, standard.UnpackedEntries, "Most files in an archive")
	bytes("max-object-size", &chosen.ObjectBytes, standard.ObjectBytes, "Largest API object")
	bytes("max-body-size", &chosen.BodyBytes, standard.BodyBytes, "Largest request body that a built-in runtime takes")
	number("max-waiting-requests", &chosen.WaitingRequests, standard.WaitingRequests,
		"Most requests that wait for one function, per router")
	number("max-connections", &chosen.Connections, standard.Connections, "Most clients of one router")
	bytes("max-log-size", &chosen.LogBytes, standard.LogBytes, "Log kept for one function")
	number("max-builds", &chosen.Builds, standard.Builds, "Most builds at a time")
	number("build-timeout", &chosen.BuildSeconds, standard.BuildSeconds, "Seconds that a build may take")
	number("pool-idle-timeout", &chosen.PoolIdleSeconds, standard.PoolIdleSeconds,
		"Seconds after which an unused pool empties, and what is kept for quick starts goes")
	bytes("max-kept-memory", &chosen.KeptBytes, standard.KeptBytes,
		"Memory for the idle instances, spares and templates that are kept for quick starts")
	bytes("max-message-size", &chosen.MessageBytes, standard.MessageBytes,
		"Largest message on a topic, and body of an asynchronous call")
	bytes("max-topic-size", &chosen.TopicBytes, standard.TopicBytes, "Messages kept on one topic")
	bytes("max-calls-size", &chosen.CallBytes, standard.CallBytes,
		"Asynchronous calls kept; one function may take a quarter")
	bytes("max-runs-size", &chosen.RunBytes, standard.RunBytes, "Workflow runs kept; one workflow may take a quarter")
	bytes("max-state-size", &chosen.StateBytes, standard.StateBytes, "Keyed state kept; one keyspace may take a quarter")
	number("max-topics", &chosen.Topics, standard.Topics, "Most topics in one namespace")
	flags.BoolVar(&settings.WatchAnyNamespace, "watch-any-namespace", false,
		"Let watch triggers read namespaces other than their own")
	AsSettings(flags, "watch-any-namespace")
	flags.Func("workflow-url", "The `URL` of a workflow API server, for the controller to proxy", func(text string) error {
		if address, err := url.Parse(text); text != "" &&
			(err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https") {
			return errors.New("write a URL such as http://workflows.example.com")
		}
		settings.WorkflowURL = text
		return nil
	})
	flags.Func("router-login",
		"Demand a token on every route, given for the username and password in this `[namespace/]secret`",
		func(text string) error {
			if text != "" && !regexp.MustCompile(`^([a-z0-9-]+/)?[a-z0-9.-]+$`).MatchString(text) {
				return errors.New("write the name of a secret, such as login or my-team/login")
			}
			settings.RouterLogin = text
			return nil
		})
	flags.Func("trusted-proxies", "The `CIDR,...` of the peers whose Forwarded and X-Forwarded-* headers are believed "+
		"(default: all, unless other machines reach the router directly)", func(text string) (err error) {
		settings.TrustedProxies, err = networks(text)
		return err
	})
	flags.StringVar(&settings.KafkaBrokers, "kafka-brokers", "",
		"The `host:port,...` of the Kafka for triggers that name none")
	flags.Func("build-proxy", "The `URL` of an HTTP proxy through which builds download", func(text string) error {
		if address, err := url.Parse(text); text != "" && (err != nil || address.Host == "") {
			return errors.New("write a URL such as http://proxy.example.com:3128")
		}
		settings.BuildProxy = text
		return nil
	})
	flags.StringVar(&settings.BuildNoProxy, "build-no-proxy", "", "The `host,...` that builds reach without that proxy")
	AsSettings(flags, "build-proxy", "build-no-proxy", "workflow-url", "router-login", "kafka-brokers", "trusted-proxies")
	applyTelemetry := telemetryFlags(flags)
	applyHTTPS := httpsFlags(flags, &settings.HTTPS)
	return func(remembered *server.Settings) {
		applyHTTPS(&remembered.HTTPS)
		applyTelemetry(&remembered.Telemetry)
		cmdutil.Set(flags, "routes-only", &remembered.RoutesOnly, settings.RoutesOnly)
		cmdutil.Set(flags, "kafka-brokers", &remembered.KafkaBrokers, settings.KafkaBrokers)
		cmdutil.Set(flags, "build-proxy", &remembered.BuildProxy, settings.BuildProxy)
		cmdutil.Set(flags, "build-no-proxy", &remembered.BuildNoProxy, settings.BuildNoProxy)
		cmdutil.Set(flags, "router-login", &remembered.RouterLogin, settings.RouterLogin)
		cmdutil.Set(flags, "trusted-proxies", &remembered.TrustedProxies, settings.TrustedProxies)
		cmdutil.Set(flags, "watch-any-namespace", &remembered.WatchAnyNamespace, settings.WatchAnyNamespace)
		cmdutil.Set(flags, "workflow-url", &remembered.WorkflowURL, settings.WorkflowURL)
		cmdutil.Set(flags, "metrics-address", &remembered.MetricsAddress, settings.MetricsAddress)
	}
}

// networks writes a list of networks and addresses in CIDR notation.
func networks(list string) (string, error) {
	var all []string
	for _, text := range strings.Fields(strings.ReplaceAll(list, ",", " ")) {
		if address, err := netip.ParseAddr(text); err == nil {
			text = netip.PrefixFrom(address, address.BitLen()).String()
		}
		if _, err := netip.ParsePrefix(text); err != nil {
			return "", fmt.Errorf("%q is neither an address nor a network such as 10.0.0.0/8", text)
		}
		all = append(all, text)
	}
	return strings.Join(all, ","), nil
}

// Count is a flag's value that has a minimum.
type Count struct {
	Value *int
	Least int
}

func (c Count) String() string { return strconv.Itoa(*c.Value) }
func (c Count) Type() string   { return "int" }

func (c Count) Set(text string) error {
	number, err := strconv.ParseInt(text, 10, 32)
	if err != nil || int(number) < c.Least {
		return fmt.Errorf("write a whole number from %d up", c.Least)
	}
	*c.Value = int(number)
	return nil
}

// Size is a flag's value in bytes.
type Size struct{ Value *int64 }

func (s Size) String() string { return resource.NewQuantity(*s.Value, resource.BinarySI).String() }
func (s Size) Type() string   { return "size" }

func (s Size) Set(text string) error {
	quantity, err := resource.ParseQuantity(strings.TrimSuffix(text, "B"))
	// "64m" would be a fraction of a byte.
	if err != nil || quantity.Sign() <= 0 || quantity.CmpInt64(quantity.Value()) != 0 {
		return errors.New("write a size such as 512Ki, 64Mi or 2Gi")
	}
	*s.Value = quantity.Value()
	return nil
}
