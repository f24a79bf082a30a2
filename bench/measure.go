package main

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

var side = flag.String("side", "", "run only the sides of a comparison whose names have this, as for a profile")

// contender is one side of a row. Ours have a target, which is a ratio to the best of the others.
type contender struct {
	name    string
	target  float64
	measure func() (float64, error)
}

// compare runs the contenders in turn, round after round, and prints their medians. Times are in "ms", and less is better.
func compare(unit string, contenders ...contender) error {
	if contenders = slices.DeleteFunc(contenders, func(c contender) bool { return !strings.Contains(c.name, *side) }); len(contenders) == 0 {
		return nil
	}
	samples := make([][]float64, len(contenders))
	for range *rounds {
		for i, c := range contenders {
			value, err := c.measure()
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			samples[i] = append(samples[i], value)
		}
	}
	var references []float64
	for i, c := range contenders {
		if c.target == 0 {
			references = append(references, median(samples[i]))
		}
	}
	best, bound := slices.Max[[]float64], "at least"
	if unit == "ms" {
		best, bound = slices.Min[[]float64], "at most"
	}
	for i, c := range contenders {
		value := median(samples[i])
		fmt.Printf("  %-34s %9.1f %-6s (%.1f to %.1f)", c.name, value, unit, slices.Min(samples[i]), slices.Max(samples[i]))
		if c.target != 0 && references != nil {
			fmt.Printf("  ratio %.2f, target %s %g", value/best(references), bound, c.target)
		}
		fmt.Println()
	}
	return nil
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// throughput returns how many calls a second some callers complete.
func throughput(ctx context.Context, callers int, call func(context.Context) error) func() (float64, error) {
	return func() (float64, error) {
		var calls atomic.Int64
		group, ctx := errgroup.WithContext(ctx)
		start := time.Now()
		for range callers {
			group.Go(func() error {
				for ; time.Since(start) < *span; calls.Add(1) {
					if err := call(ctx); err != nil {
						return err
					}
				}
				return nil
			})
		}
		err := group.Wait()
		return float64(calls.Load()) / time.Since(start).Seconds(), err
	}
}

// latency returns one caller's median time for a call.
func latency(ctx context.Context, call func(context.Context) error) func() (float64, error) {
	return func() (float64, error) { return latencyOver(ctx, *span, call) }
}

func latencyOver(ctx context.Context, span time.Duration, call func(context.Context) error) (float64, error) {
	var samples []float64
	for start := time.Now(); time.Since(start) < span; {
		began := time.Now()
		if err := call(ctx); err != nil {
			return 0, err
		}
		samples = append(samples, time.Since(began).Seconds()*1000)
	}
	return median(samples), nil
}

// forEach calls do for each number below count, from several goroutines.
func forEach(ctx context.Context, count, callers int, do func(context.Context, int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(callers)
	for i := 0; i < count && ctx.Err() == nil; i++ {
		group.Go(func() error { return do(ctx, i) })
	}
	return group.Wait()
}
