package eval

import (
	"fmt"
	"runtime/debug"

	"golang.org/x/sync/errgroup"
)

// Caught turns fn's panic into its error. In a goroutine of its own, a panic would end the whole server.
func Caught(fn func() error) func() error {
	return func() (err error) {
		defer func() {
			if p := recover(); p != nil {
				err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
			}
		}()
		return fn()
	}
}

// Together runs the functions at once, and returns the first error.
func Together(fns ...func() error) error {
	var group errgroup.Group
	for _, fn := range fns {
		group.Go(Caught(fn))
	}
	return group.Wait()
}
