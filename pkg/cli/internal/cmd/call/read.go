package call

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdflags"
	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

// screenful is how many calls a terminal gets unless --limit says.
const screenful = 50

func list(f *cmdutil.Factory) *cobra.Command {
	var format cmdutil.Format
	var limit int
	cmd := &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List asynchronous calls, ticks and kept messages, oldest first",
		Example: "fission call list\nfission call list --function hello --state failed",
	}
	filter := filterFlags(f, cmd,
		api.CallWaiting, api.CallRunning, api.CallPaused, api.CallSucceeded, api.CallFailed, api.CallCancelled)
	cmd.Flags().Var(cmdflags.Count{Value: &limit}, "limit",
		"Only this many of the newest; 0 is all (default 50 in a terminal)")
	cmdutil.OutputFlag(cmd, &format)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, err := f.Client(cmd.Context())
		if err != nil {
			return err
		}
		shortened := f.IO.OutTerminal && !format.Structured() && !cmd.Flags().Changed("limit")
		if shortened {
			limit = screenful
		}
		calls, err := client.ListCalls(cmd.Context(), filter(), limit)
		if err != nil {
			return err
		}
		if shortened && len(calls) == screenful {
			defer f.IO.Notef("These are the newest %d; --limit 0 shows all.", screenful)
		}
		if !format.Structured() && slices.ContainsFunc(calls, isPaused) {
			defer f.IO.Notef("The paused calls were restored; start them with: fission resume")
		}
		return cmdutil.Print(f.IO, format, columns(f), calls)
	}
	return cmd
}

func isPaused(call api.AsyncCall) bool { return call.State == api.CallPaused }

func columns(f *cmdutil.Factory) []view.Column[api.AsyncCall] {
	type call = api.AsyncCall
	return []view.Column[call]{
		{Header: "ID", Value: func(c call) string { return c.ID }},
		{Header: "FUNCTION", Value: func(c call) string { return c.Function }},
		{Header: "NAMESPACE", Value: func(c call) string { return c.Namespace }, Shown: view.InPipes},
		{Header: "STATE", Value: func(c call) string { return string(c.State) }},
		{Header: "ATTEMPTS", Value: func(c call) string { return strconv.Itoa(c.Attempts) }},
		{Header: "CREATED", Value: func(c call) string { return f.IO.When(c.Created, f.Now()) }},
		{Header: "FROM", Value: origin, Shown: view.WhenWide},
		{Header: view.LastError, Value: func(c call) string { return view.Shortened(f.IO, c.LastError) }},
	}
}

func origin(call api.AsyncCall) string {
	switch {
	case call.Trigger != "":
		return "queue trigger " + call.Trigger
	case call.Timer != "":
		return "timer " + call.Timer
	case call.Parent != "":
		return "call " + call.Parent
	case call.Caller != "":
		return "route " + call.Route + ", caller " + call.Caller
	case call.Route != "":
		return "route " + call.Route
	}
	return "a direct call"
}

func get(f *cmdutil.Factory) *cobra.Command {
	var id string
	var format cmdutil.Format
	cmd := &cobra.Command{
		Use: "get ID", Short: "Show a call's state, request, result and last cause", Example: "fission call get $ID -o json",
	}
	cmdutil.Named(cmd, &id)
	cmdutil.OutputFlag(cmd, &format)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, err := f.Client(cmd.Context())
		if err != nil {
			return err
		}
		call, err := client.GetCall(cmd.Context(), id)
		if err != nil {
			return err
		}
		if format.Structured() {
			return format.Encode(f.IO, call)
		}
		describe(f, call)
		return nil
	}
	return cmd
}

func describe(f *cmdutil.Factory, call api.AsyncCall) {
	field := func(label, text string) { view.Field(f.IO, label, text) }
	field("ID", call.ID)
	field("Function", fmt.Sprintf("%s, in namespace %s", call.Function, call.Namespace))
	field("From", origin(call))
	field("State", string(call.State))
	field("Attempts", strconv.Itoa(call.Attempts))
	field("Created", f.IO.When(call.Created, f.Now()))
	if wait := call.Due.Sub(f.Now()); wait > 0 {
		field("Due", "in "+wait.Round(time.Second).String())
	}
	if !call.Finished.IsZero() {
		field("Finished", f.IO.When(call.Finished, f.Now()))
	}
	field("Last error", call.LastError)
	if call.RequestID != "" {
		field("Inspect", "fission inspect "+call.RequestID)
	}
	if request := call.Request; request != nil {
		field("Request", request.Method+" "+request.Path+"\n"+bodyText(request.CallBody))
	}
	if result := call.Result; result != nil {
		field("Result", strconv.Itoa(result.Status)+"\n"+bodyText(result.CallBody))
	}
}

func bodyText(body api.CallBody) string {
	const longest = 2000
	text := body.Text
	if len(body.Binary) > 0 {
		text = fmt.Sprintf("(%s that is not text; -o json has it)", term.Size(int64(len(body.Binary))))
	} else if len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "… (-o json has more)"
	}
	if body.Truncated {
		return cmp.Or(text, "…") + " (the rest was too large to keep)"
	}
	return text
}
