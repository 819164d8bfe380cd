package api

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
)
