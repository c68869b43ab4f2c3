package eval

import "math"

// Or is *p, or the fallback when p is nil.
func Or[T any](p *T, fallback T) T {
	if p == nil {
		return fallback
	}
	return *p
}

// OrNil is nil for the zero value, else a pointer to v. Wire formats use it for null.
func OrNil[T comparable](v T) *T {
	var zero T
	if v == zero {
		return nil
	}
	return &v
}

// Round rounds x to the given number of decimals, and never gives negative zero.
func Round(x float64, decimals int) float64 {
	scale := math.Pow10(decimals)
	return math.Round(x*scale)/scale + 0
}

// Unit is 1 for true and 0 for false.
func Unit(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
