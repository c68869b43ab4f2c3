// Package examples holds the synthetic traces and eval set that the docs and the Evaluate page use.
package examples

import _ "embed"

// Traces is three conversations of a travel agent. In one, it books the wrong number of seats.
//
//go:embed traces.jsonl
var Traces []byte

// EvalSet is their golden set.
//
//go:embed evalset.json
var EvalSet []byte
