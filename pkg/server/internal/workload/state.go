package workload

// The variables through which a function finds its keyed state.
const (
	StateURLVariable   = "FISSION_STATE_URL"
	StateTokenVariable = "FISSION_STATE_TOKEN_PATH"
)

// StateAccess lets an instance use its function's keyspace.
type StateAccess struct {
	URL string
	// File is the content of the file that StateTokenVariable names. It is secret.
	File []byte
}
