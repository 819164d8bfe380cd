//go:build !linux

package incluster

import "errors"

// StopPreempting needs Linux, as pods do.
func StopPreempting() error { return errors.ErrUnsupported }
