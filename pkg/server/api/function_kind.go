package api

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// FunctionKind says how a built-in runtime calls a function's code. Without one, the code is a plain function, or
// any other kind that the runtime can recognise with certainty.
type FunctionKind string

// The values of FunctionKind.
const (
	// PlainFunction is a handler written for Fission.
	PlainFunction FunctionKind = "function"
	// App is a web application, or a program that serves HTTP by itself.
	App FunctionKind = "app"
	// Lambda is a handler for API Gateway's events of version 2, and LambdaV1 for those of version 1.
	Lambda   FunctionKind = "lambda"
	LambdaV1 FunctionKind = "lambda-v1"
	// Worker serves no requests. Only its workers run.
	Worker FunctionKind = "worker"
)

// maxCommandBytes is well within what systems allow one argument of a program.
const maxCommandBytes = 32 << 10

func (s *FunctionSpec) validateStart(path *field.Path) field.ErrorList {
	kind, command := path.Child("kind"), path.Child("command")
	problems := slices.Concat(
		validateChoice(kind, s.Kind, PlainFunction, App, Lambda, LambdaV1, Worker),
		check(s.Executor() != Container || s.Kind == "" || s.Kind == App, kind, s.Kind,
			`a container function has no kind, or is an "app"`))
	if s.Command == "" {
		return problems
	}
	hidden := field.OmitValueType{}
	return slices.Concat(problems,
		validateCommand(command, s.Command),
		check(s.Executor() != Container, command, hidden, "a container function's command belongs in its podspec"),
		check(s.Kind == "" || s.Kind == App, kind, s.Kind, `a function with a command is an "app"`),
		check(s.Package.FunctionName == "", command, hidden, "a function has a command or an entrypoint, not both"))
}
