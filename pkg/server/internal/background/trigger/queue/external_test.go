package queue

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/internal/limits"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/trigger/triggertest"
)

const serverRole = "nats-server"

// TestMain lets this program stand in for nats-server, with the same code and flags.
func TestMain(m *testing.M) {
	if len(os.Args) < 2 || os.Args[1] != serverRole {
		os.Exit(m.Run())
	}
	options, err := server.ConfigureOptions(flag.NewFlagSet(serverRole, flag.ExitOnError), os.Args[2:], nil, nil, nil)
	if err != nil {
		log.Fatal(err)
	}
	process, err := server.NewServer(options)
	if err != nil {
		log.Fatal(err)
	}
	process.Start()
	if !process.ReadyForConnections(time.Minute) {
		log.Fatal("the server did not start")
	}
	fmt.Println(process.ClientURL())
	_, _ = io.Copy(io.Discard, os.Stdin) // It ends with the test, however that ends.
}

// startNATS runs a server in a process of its own. Port "-1" takes a free one.
func startNATS(t *testing.T, dir, port string) (address string, kill func()) {
	t.Helper()
	process := exec.Command(os.Args[0], serverRole, "--addr", "127.0.0.1", "--port", port, "--jetstream", "--store_dir",
		dir, "--user", "app", "--pass", "right")
	process.Stderr = os.Stderr
	_, err := process.StdinPipe()
	output, failure := process.StdoutPipe()
	if err := errors.Join(err, failure, process.Start()); err != nil {
		t.Fatal(err)
	}
	kill = func() {
		_ = process.Process.Kill()
		_ = process.Wait()
	}
	t.Cleanup(kill)
	if address, err = bufio.NewReader(output).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(address), kill
}

func theirTopic(name string) api.TopicRef {
	return api.TopicRef{Namespace: "default", Name: name, Trigger: "reader"}
}

func (f *fixture) login(password string) *corev1.Secret {
	return triggertest.Create(f.T, f.host, "login", &corev1.Secret{
		StringData: map[string]string{"username": "app", "password": password},
	})
}

func TestOutageShowsAndDeliveryResumes(t *testing.T) {
	f, dir := newFixture(t, limits.Limits{}, echo), t.TempDir()
	address, kill := startNATS(t, dir, "-1")
	reader := f.trigger(api.MessageQueueTriggerSpec{
		ResponseTopic: "out", Secret: "login", Metadata: map[string]string{"natsServer": address},
	})
	triggertest.AwaitReason(t, f.host, reader, "SecretNotFound")
	secret := f.login("wrong")
	if ready := triggertest.AwaitReason(t, f.host, reader,
		"BrokerUnavailable"); !strings.Contains(strings.ToLower(ready.Message), "authorization") {
		t.Errorf("with a wrong password, the message is %q", ready.Message)
	}
	triggertest.Change(t, f.host, secret, func(secret *corev1.Secret) { secret.Data["password"] = []byte("right\r\n") })
	triggertest.AwaitReason(t, f.host, reader, "Running")
	f.publish(theirTopic("in"), "before")
	f.await(theirTopic("out"), 1)

	kill()
	if ready := triggertest.AwaitReason(t, f.host, reader, "BrokerUnavailable"); !strings.Contains(ready.Message,
		address) {
		t.Errorf("in the outage, the message is %q", ready.Message)
	}
	parsed, _ := url.Parse(address)
	startNATS(t, dir, parsed.Port())
	f.publish(theirTopic("in"), "after")
	triggertest.Eventually(t, "the later message's answer", func() bool {
		return slices.ContainsFunc(f.read(theirTopic("out")), func(answer api.Message) bool {
			return string(answer.Data) == "after"
		})
	})
	triggertest.AwaitReason(t, f.host, reader, "Running")
}

func TestAnOutageIsNoticedWhileEveryCallIsUnderWay(t *testing.T) {
	called, killed := make(chan struct{}, 10), make(chan struct{})
	f := newFixture(t, limits.Limits{}, func(w http.ResponseWriter, r *http.Request, body string) {
		called <- struct{}{}
		<-killed
		echo(w, r, body)
	})
	address, kill := startNATS(t, t.TempDir(), "-1")
	f.login("right")
	reader := f.trigger(api.MessageQueueTriggerSpec{
		ResponseTopic: "out", Secret: "login", Metadata: map[string]string{"natsServer": address, "parallelism": "1"},
	})
	triggertest.AwaitReason(t, f.host, reader, "Running")
	f.publish(theirTopic("in"), "caught")
	<-called
	kill()
	close(killed)
	triggertest.AwaitReason(t, f.host, reader, "BrokerUnavailable")
}

func TestUsersOwnStreamAndConsumer(t *testing.T) {
	f := newFixture(t, limits.Limits{}, echo)
	address, _ := startNATS(t, t.TempDir(), "-1")
	conn, err := nats.Connect(address, nats.UserInfo("app", "right"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	js, _ := jetstream.New(conn)
	stream, err := js.CreateStream(t.Context(), jetstream.StreamConfig{
		Name: "THEIRS", Subjects: []string{"in", "out", "other"},
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, subject := range []string{"other", "in"} {
		if _, err := js.PublishMsg(t.Context(),
			&nats.Msg{Subject: subject, Data: []byte(subject), Header: nats.Header{"odd": {"a\x01b"}}}); err != nil {
			t.Fatal(err)
		}
	}
	f.login("right")
	reader := f.trigger(api.MessageQueueTriggerSpec{
		ResponseTopic: "out", Secret: "login", Metadata: map[string]string{"natsServer": address, "stream": "THEIRS"},
	})
	triggertest.AwaitReason(t, f.host, reader, "Running")
	f.await(theirTopic("out"), 1)
	f.wantCalls("in")

	if err := f.host.Store.Delete(t.Context(), api.KindMessageQueueTrigger, "default", "reader"); err != nil {
		t.Fatal(err)
	}
	triggertest.Eventually(t, "the trigger's consumer to go", func() bool {
		_, err := stream.Consumer(t.Context(), subscriptionName(reader))
		return errors.Is(err, jetstream.ErrConsumerNotFound)
	})

	if _, err := stream.CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "named", FilterSubject: "in",
		DeliverPolicy: jetstream.DeliverNewPolicy}); err != nil {
		t.Fatal(err)
	}
	reader = f.trigger(api.MessageQueueTriggerSpec{
		ResponseTopic: "out", Secret: "login", Metadata: map[string]string{"natsServer": address, "consumer": "named"},
	})
	triggertest.AwaitReason(t, f.host, reader, "Running")
	f.publish(theirTopic("in"), "later")
	f.await(theirTopic("out"), 2)
	f.wantCalls("in", "later")
}
