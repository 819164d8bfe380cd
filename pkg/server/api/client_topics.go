package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strconv"
)

// TopicsPath is the topics' collection in the controller's REST API.
const TopicsPath = "/v2/topics"

// TopicRef names a topic. Each namespace has its own on the built-in broker.
type TopicRef struct {
	Namespace, Name string
	// Trigger, if set, names a MessageQueueTrigger on whose broker the topic is.
	Trigger string
}

func (t TopicRef) path() string { return TopicsPath + "/" + url.PathEscape(t.Name) }

func (t TopicRef) query() url.Values {
	return url.Values{"namespace": {t.Namespace}, "trigger": {t.Trigger}}
}

// Publish returns once the broker has stored a message.
func (c *Client) Publish(ctx context.Context, topic TopicRef, header http.Header, data io.Reader) error {
	request, err := c.newRequest(ctx, http.MethodPost, topic.path(), topic.query(), data)
	if err != nil {
		return err
	}
	for name, values := range header {
		request.Header[MessageHeaderPrefix+name] = values
	}
	response, err := c.roundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return responseError(response)
	}
	return nil
}

// ReadTopic yields what a topic holds, oldest first, and takes nothing away from its triggers.
// With follow it goes on to yield each new message, and always ends with an error.
func (c *Client) ReadTopic(ctx context.Context, topic TopicRef, follow bool) iter.Seq2[Message, error] {
	query := topic.query()
	query.Set("follow", strconv.FormatBool(follow))
	return func(yield func(Message, error) bool) {
		for message, err := range stream[Message](ctx, c, topic.path(), query) {
			if errors.Is(err, io.ErrUnexpectedEOF) {
				err = fmt.Errorf("the topic's messages broke off, as the server or its broker has gone: %w", err)
			}
			if !yield(message, err) || err != nil {
				return
			}
		}
		if follow {
			yield(Message{}, errors.New("the server has stopped sending the topic's messages"))
		}
	}
}

// ListTopics describes the built-in broker's topics in a namespace, or in all if it is "".
func (c *Client) ListTopics(ctx context.Context, namespace string) ([]Topic, error) {
	var topics []Topic
	err := c.call(ctx, http.MethodGet, TopicsPath, inNamespace(namespace), nil, &topics)
	return topics, err
}

// DeleteTopic removes a topic of the built-in broker, with its messages.
func (c *Client) DeleteTopic(ctx context.Context, namespace, name string) error {
	return c.call(ctx, http.MethodDelete, TopicRef{Name: name}.path(), inNamespace(namespace), nil, nil)
}
