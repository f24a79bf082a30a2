// Package xslices has the slice functions that the standard library lacks.
package xslices

// Map returns the result of convert for each element of values.
func Map[From, To any](values []From, convert func(From) To) []To {
	results := make([]To, len(values))
	for i, value := range values {
		results[i] = convert(value)
	}
	return results
}

// NewSet returns the set of values.
func NewSet[T comparable](values []T) map[T]bool {
	set := make(map[T]bool, len(values))
	for _, value := range values {
		set[value] = true
	}
	return set
}
