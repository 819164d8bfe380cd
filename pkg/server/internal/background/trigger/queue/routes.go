package queue

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"

	"fission.local/fission/internal/brokers/broker"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/apiserver"
	"fission.local/fission/pkg/server/internal/storage/store"
	"fission.local/fission/pkg/server/internal/web"
)

// publishPath is where functions publish, beneath the controller's address.
const publishPath = "/publish/"

// Routes are the topics' part of the API. Reads end with ctx.
func (q *Queues) Routes(ctx context.Context) apiserver.Routes {
	const topic = api.TopicsPath + "/{topic}"
	return apiserver.Routes{
		"GET " + api.TopicsPath:                       web.Handler(q.list),
		"GET " + topic:                                web.Until(ctx, q.onBroker(read)),
		"POST " + topic:                               q.onBroker(q.publish),
		"POST " + topic + "/replay":                   web.Handler(q.serveReplay),
		"DELETE " + topic:                             web.Handler(q.delete),
		"GET " + api.QueueRecordsPath:                 web.Handler(q.serveExport),
		"POST " + api.QueueRecordsPath:                web.Handler(q.serveImport),
		"POST " + publishPath + "{namespace}/{topic}": web.Handler(q.publishForFunction),
	}
}

// Variables tells a namespace's functions where to publish, and with which credential.
func Variables(controller web.Peer, namespace string) []api.EnvVar {
	return []api.EnvVar{
		{Name: "FISSION_TOPICS_URL", Value: controller.URL + publishPath + namespace},
		{Name: "FISSION_TOPICS_TOKEN", Value: apiserver.FunctionToken(controller.Token, namespace)},
	}
}

// publishForFunction gives no way to a trigger's outside broker.
func (q *Queues) publishForFunction(w http.ResponseWriter, r *http.Request) error {
	topic := topicOf(r)
	topic.Trigger = ""
	return q.withBroker(w, r, topic, q.publish)
}

type topicHandler func(w http.ResponseWriter, r *http.Request, b broker.Broker, topic string) error

func topicOf(r *http.Request) api.TopicRef {
	namespace := apiserver.AccessOf(r.Context()).Namespace
	return api.TopicRef{Namespace: namespace, Name: r.PathValue("topic"), Trigger: r.URL.Query().Get("trigger")}
}

// checkNamespace matters because a dot or a star in one would reach into others.
func checkNamespace(namespace string) error {
	if len(validation.IsDNS1123Label(namespace)) > 0 {
		return web.Errorf(http.StatusBadRequest,
			`%q is not a namespace's name: use lower-case letters, digits and inner dashes, as in "my-team"`, namespace)
	}
	return nil
}

func checkTopic(topic api.TopicRef) error {
	if err := api.ValidateTopic(topic.Name); err != nil {
		return web.Errorf(http.StatusBadRequest, "%v", err)
	}
	return checkNamespace(topic.Namespace)
}

func (q *Queues) onBroker(handle topicHandler) web.Handler {
	return func(w http.ResponseWriter, r *http.Request) error { return q.withBroker(w, r, topicOf(r), handle) }
}

func (q *Queues) withBroker(w http.ResponseWriter, r *http.Request, topic api.TopicRef, handle topicHandler) error {
	if err := checkTopic(topic); err != nil {
		return err
	}
	b, err := q.brokerOf(r.Context(), topic)
	if err != nil {
		return err
	}
	defer b.Close()
	return handle(w, r, b, topic.Name)
}

func (q *Queues) brokerOf(ctx context.Context, topic api.TopicRef) (broker.Broker, error) {
	if topic.Trigger == "" {
		return q.builtin.Namespace(topic.Namespace)
	}
	obj := store.Get[*api.MessageQueueTrigger](q.host.Cache, topic.Namespace, topic.Trigger)
	if obj == nil {
		return nil, web.Errorf(http.StatusNotFound,
			"message queue trigger %q not found in namespace %q", topic.Trigger, topic.Namespace)
	}
	if err := cmp.Or(api.Validate(obj), runner{q}.Refuse(obj)); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	b, err := q.open(ctx, obj)
	if err != nil {
		return nil, web.Errorf(http.StatusBadGateway, "cannot reach %s: %v", q.brokerName(obj), err)
	}
	return b, nil
}

func (q *Queues) publish(w http.ResponseWriter, r *http.Request, b broker.Broker, topic string) error {
	limit := q.builtin.Limits.MessageBytes
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return web.Errorf(http.StatusRequestEntityTooLarge,
			"%v: the limit is %d bytes (--max-message-size)", broker.ErrTooLarge, limit)
	}
	if err == nil {
		err = b.Publish(r.Context(), topic, api.Message{Header: messageHeader(r.Header), Data: data})
	}
	switch {
	case errors.Is(err, broker.ErrTooLarge):
		return web.Errorf(http.StatusRequestEntityTooLarge, "%v", err)
	case errors.Is(err, broker.ErrUnsuitable):
		return web.Errorf(http.StatusBadRequest, "%v", err)
	case errors.Is(err, broker.ErrFull):
		w.Header().Set("Retry-After", "1")
		return web.Errorf(http.StatusTooManyRequests, "%v", err)
	case err == nil:
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

func read(w http.ResponseWriter, r *http.Request, b broker.Broker, topic string) error {
	messages, err := b.Read(r.Context(), topic, r.URL.Query().Get("follow") == "true")
	if err != nil {
		return err
	}
	stream := web.NewStream(w)
	for message, err := range messages {
		if err != nil {
			panic(http.ErrAbortHandler) // After a normal end, the caller would think that it had every message.
		}
		if !stream.Send(message) || !stream.Flush() {
			break
		}
	}
	return nil
}

func (q *Queues) list(w http.ResponseWriter, r *http.Request) error {
	access := apiserver.AccessOf(r.Context())
	if err := checkNamespace(access.Namespace); err != nil && access.Namespace != "" {
		return err
	}
	topics, err := q.builtin.Topics(r.Context(), access.Namespace)
	if err != nil {
		return err
	}
	topics = slices.DeleteFunc(topics, func(topic api.Topic) bool { return !access.Sees(topic.Namespace) })
	return web.JSON(w, http.StatusOK, topics)
}

func (q *Queues) delete(w http.ResponseWriter, r *http.Request) error {
	topic := topicOf(r)
	if err := checkTopic(topic); err != nil {
		return err
	}
	found, err := q.builtin.DeleteTopic(r.Context(), topic.Namespace, topic.Name)
	if err != nil {
		return err
	}
	if !found {
		return web.Errorf(http.StatusNotFound, "topic %q not found in namespace %q", topic.Name, topic.Namespace)
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
