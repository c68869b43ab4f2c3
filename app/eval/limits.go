package eval

import (
	"strings"
	"unicode/utf8"
)

// The stated limits. Past one of them comes a refusal that names it.
const (
	MaxBodyBytes       = 64 << 20
	MaxImportBytes     = 1 << 30
	MaxJSONDepth       = 200
	MaxRunsPerBatch    = 1000
	MaxResultsPerRun   = 100_000
	MaxSpansPerSession = 50_000
	MaxCases           = MaxResultsPerRun
	MaxLabels          = 50
	// MaxNameBytes bounds ids and names, which are indexed.
	MaxNameBytes = 500
	// MaxCostUSD keeps sums of costs finite.
	MaxCostUSD = 1e12
)

// CheckName refuses an id or name that is too long to index.
func CheckName(field, value string) error {
	if len(value) > MaxNameBytes {
		return FieldErrorf(field, "is %d bytes long; the limit is %d", len(value), MaxNameBytes)
	}
	return nil
}

// RequireName is CheckName for a value that must be given.
func RequireName(field, value string) error {
	if strings.TrimSpace(value) == "" {
		return FieldErrorf(field, "is required")
	}
	return CheckName(field, value)
}

// Clean replaces what Postgres cannot hold in text, NUL and invalid UTF-8, with U+FFFD.
func Clean(s string) string {
	if !utf8.ValidString(s) {
		s = strings.ToValidUTF8(s, "\uFFFD")
	}
	return strings.ReplaceAll(s, "\x00", "\uFFFD")
}

// NULWarning notes on a run or trace that Clean changed its text.
const NULWarning = "The input held NUL characters, which were replaced with U+FFFD."

// Head returns the first n characters of s.
func Head(s string, n int) string {
	for i := range s {
		if n == 0 {
			return s[:i]
		}
		n--
	}
	return s
}

// Preview is Head with "..." where something was cut.
func Preview(s string, n int) string {
	if head := Head(s, n); len(head) < len(s) {
		return head + "..."
	}
	return s
}
