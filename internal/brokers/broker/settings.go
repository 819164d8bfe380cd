package broker

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"fission.local/fission/pkg/server/api"
)

// Settings are a trigger's metadata and the data of its Secret, which wins. Fission hands both to its
// connectors as variables, so either may hold any key, and bootstrapServers may be written BOOTSTRAP_SERVERS.
type Settings map[string]string

func settingKey(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }

// NewSettings joins the two. It drops the newline that ends a value which came from a file.
func NewSettings(metadata map[string]string, secret map[string][]byte) Settings {
	settings := Settings{}
	for name, value := range metadata {
		settings[settingKey(name)] = value
	}
	for name, value := range secret {
		settings[settingKey(name)] = strings.TrimRight(strings.TrimPrefix(string(value), "\ufeff"), "\r\n")
	}
	return settings
}

// Get returns the first of these settings that has a value.
func (s Settings) Get(names ...string) string {
	for _, name := range names {
		if value := s[settingKey(name)]; value != "" {
			return value
		}
	}
	return ""
}

// Parallelism is the most messages to handle at once.
func (s Settings) Parallelism(standard int) (int, error) {
	text := s.Get("parallelism", "concurrent")
	if text == "" {
		return standard, nil
	}
	count, err := strconv.Atoi(text)
	if err != nil || count < 1 || count > 256 {
		return 0, fmt.Errorf("parallelism is %q, and must be between 1 and 256", text)
	}
	return count, nil
}

// TLSKeys names the settings that TLS reads.
func TLSKeys() []string { return []string{"ca", "ca.crt", "cert", "tls.crt", "key", "tls.key"} }

// TLS trusts the system's authorities unless the settings have one of their own.
func (s Settings) TLS() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if roots := s.Get("ca", "ca.crt"); roots != "" {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM([]byte(roots)) {
			return nil, errors.New("ca.crt holds no certificate in PEM form")
		}
	}
	if certificate := s.Get("cert", "tls.crt"); certificate != "" {
		pair, err := tls.X509KeyPair([]byte(certificate), []byte(s.Get("key", "tls.key")))
		if err != nil {
			return nil, fmt.Errorf("tls.crt and tls.key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// Warnings tells of what has no effect in a trigger whose broker reads only the used keys of its metadata.
// TopicKey is the one with which KEDA's scaler names the topic a second time.
func Warnings(spec *api.MessageQueueTriggerSpec, topicKey string, used ...string) []string {
	var ignored []string
	for _, name := range slices.Sorted(maps.Keys(spec.Metadata)) {
		is := func(other string) bool { return settingKey(other) == settingKey(name) }
		if !slices.ContainsFunc(used, is) && (!is(topicKey) || spec.Metadata[name] != spec.Topic) {
			ignored = append(ignored, name)
		}
	}
	warnings := spec.Warnings()
	if len(ignored) > 0 {
		warnings = append(warnings, "this metadata has no effect: "+strings.Join(ignored, ", "))
	}
	if _, held := spec.WithoutCredentials(); len(held) > 0 {
		warnings = append(warnings, "this metadata has credentials, which belong in a Secret: "+strings.Join(held, ", "))
	}
	return warnings
}
