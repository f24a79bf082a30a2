// Package fuzztest holds what the fuzz targets share. The fuzzer itself fails an input that panics, or that takes ten seconds.
package fuzztest

import (
	"runtime/metrics"
	"testing"
)

// CheckAllocations runs a parser, and fails if it allocates out of all proportion to its input's size.
// That also bounds the time of whatever allocates as it goes, and does not depend on the machine's load.
func CheckAllocations(t *testing.T, size int, parse func()) {
	t.Helper()
	const floor, perByte = 128 << 20, 4 << 10
	before := getAllocatedBytes()
	parse()
	if spent := getAllocatedBytes() - before; spent > floor+perByte*uint64(size) {
		t.Fatalf("%d bytes of input took %d bytes of memory", size, spent)
	}
}

func getAllocatedBytes() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
