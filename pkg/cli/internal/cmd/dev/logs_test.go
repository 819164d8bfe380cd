package dev

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestALoadErrorIsNotShownAgainFromTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failing := new(session).beginAttempt()
		time.AfterFunc(100*time.Millisecond, func() { failing.end(errors.New("a.js:3\nSyntaxError")) })
		if !failing.reports("SyntaxError") || failing.reports("starting up") {
			t.Error("only the lines of the error are to be left out")
		}
		if hanging := new(session).beginAttempt(); hanging.reports("SyntaxError") {
			t.Error("the output of a load that does not end is to be shown")
		}
	})
}
