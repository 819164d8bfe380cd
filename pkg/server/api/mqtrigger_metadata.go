package api

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// QueueSettings is what the metadata of a MessageQueueTrigger says.
type QueueSettings struct {
	// Server is the address of the user's own NATS, or several with commas between.
	// Empty means the built-in broker.
	Server string
	// Stream and Consumer name what the trigger reads through on that server. By default the
	// stream is the one that holds the topic, and the consumer is the trigger's alone.
	Stream, Consumer string
	// Parallelism is the most messages that are with the function at once.
	Parallelism int
	// AckWait is how long the broker waits for a sign of life before it delivers a message again.
	AckWait time.Duration
	// OnlyNew leaves out the messages that the topic holds when the trigger first starts.
	OnlyNew bool
}

const (
	serverKey     = "natsServer"
	serverExample = serverKey + "=nats://nats.example.com:4222"
)

// QueueSettings reads the metadata of a valid trigger.
func (s *MessageQueueTriggerSpec) QueueSettings() QueueSettings {
	settings, _ := s.readMetadata(nil)
	return settings
}

func (s *MessageQueueTriggerSpec) readMetadata(path *field.Path) (settings QueueSettings, problems field.ErrorList) {
	settings = QueueSettings{Parallelism: 16, AckWait: 15 * time.Second}
	if s.Kind == QueueKindKEDA {
		settings.Parallelism = 1 // As KEDA's connector, so that order holds.
	}
	for _, key := range slices.Sorted(maps.Keys(s.Metadata)) {
		value, at := s.Metadata[key], path.Key(key)
		var found field.ErrorList
		switch key {
		case serverKey:
			settings.Server, found = value, s.validateServers(at, value)
		case "stream":
			settings.Stream, found = value, s.validateServerObject(at, value)
		case "consumer":
			settings.Consumer, found = value, s.validateServerObject(at, value)
		case "parallelism", "concurrent":
			settings.Parallelism, _ = strconv.Atoi(value)
			found = check(settings.Parallelism >= 1 && settings.Parallelism <= 256, at, value,
				`must be between 1 and 256, such as "16"`)
		case "ackWait":
			settings.AckWait, _ = time.ParseDuration(value)
			found = check(settings.AckWait >= time.Second, at, value, `must be a second or more, such as "15s"`)
		case "deliverPolicy":
			settings.OnlyNew, found = value == "new", validateChoice(at, value, "all", "new")
		default:
			found = check(onlyForKEDA(key) || s.Kind == QueueKindKEDA, path, key,
				"the settings are natsServer, stream, consumer, parallelism, ackWait and deliverPolicy, as in "+serverExample)
		}
		problems = append(problems, found...)
	}
	return settings, problems
}

func (s *MessageQueueTriggerSpec) validateServers(path *field.Path, servers string) field.ErrorList {
	if strings.Contains(servers, "@") {
		return check(false, path, field.OmitValueType{},
			"credentials belong in the trigger's Secret, under the keys username and password, or token")
	}
	for server := range strings.SplitSeq(servers, ",") {
		if server = strings.TrimSpace(server); !strings.Contains(server, "://") {
			server = "nats://" + server
		}
		address, err := url.Parse(server)
		if err != nil || address.Hostname() == "" || !slices.Contains([]string{"nats", "tls", "ws", "wss"}, address.Scheme) {
			return check(false, path, servers, "must be the address of a NATS server, as in "+serverExample)
		}
	}
	return check(s.MessageQueueType == QueueJetStream, path, servers,
		"only the type "+QueueJetStream+" reads from a server of your own")
}

func (s *MessageQueueTriggerSpec) validateServerObject(path *field.Path, name string) field.ErrorList {
	return slices.Concat(
		check(ValidateTopic(name) == nil && !strings.Contains(name, "."), path, name,
			`use letters, digits, "-" and "_", as in "ORDERS"`),
		check(s.Metadata[serverKey] != "", path, name, "this is for a server of your own; add the metadata "+serverExample))
}

// onlyForKEDA knows the keys of KEDA's scaler and connector that we have no use for.
func onlyForKEDA(key string) bool {
	return slices.Contains([]string{"natsServerMonitoringEndpoint", "account", "lagThreshold", "activationLagThreshold",
		"useHttps", "fissionConsumer", "responseStream", "errorStream"}, key)
}

func (s *MessageQueueTriggerSpec) ignoredMetadata() (names []string) {
	used := []string{serverKey, "stream", "consumer", "parallelism", "concurrent", "ackWait", "deliverPolicy"}
	for key := range s.Metadata {
		if s.onNATS() && !slices.Contains(used, key) {
			names = append(names, "metadata."+key)
		}
	}
	return names
}
