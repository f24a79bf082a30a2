package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/docket/docket/client"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

const vocabulary, wordsInADocument = 100_000, 600

// wordOf returns the word of a rank. Those of the first ranks are short, as common words are.
func wordOf(rank uint64) string {
	word := ""
	for ; word == "" || rank > 0; rank /= 60 {
		word += string("bcdfghklmnpr"[rank%12]) + string("aeiou"[rank/12%5])
	}
	return word
}

// prose returns words whose frequencies fall with their rank, as those of a language do.
func prose(random *rand.Rand, count int) []string {
	zipf, text := rand.NewZipf(random, 1.05, 1, vocabulary-1), make([]string, count)
	for i := range text {
		text[i] = wordOf(zipf.Uint64())
	}
	return text
}

func bodyOf(number int) []string {
	return prose(rand.New(rand.NewPCG(uint64(number), 2)), wordsInADocument)
}

func written(number int) *repov2.SaveDocumentRequest { return inProse(listed(number), number) }

// inProse gives a save a title and a body. A third of them are in English, and so are stemmed.
func inProse(save *repov2.SaveDocumentRequest, number int) *repov2.SaveDocumentRequest {
	body := bodyOf(number)
	fields := save.GetDocument().GetSearchMetadata()
	fields.Title, fields.Body, fields.Language = strings.Join(body[:5], " "), strings.Join(body, " "), []string{"", "", "en"}[number%3]
	return save
}

func searchTimes(ctx context.Context, _ string) error {
	for _, size := range []int{10_000, 100_000} {
		if err := withCorpusOf(ctx, fmt.Sprint("prose-", size), size, written, func(c *corpus) error { return c.timeSearches(ctx) }); err != nil {
			return err
		}
	}
	return nil
}

func (c *corpus) timeSearches(ctx context.Context) error {
	// from returns words that follow each other in some document, and ranked one from a range of ranks.
	from := func(count int) string { return strings.Join(bodyOf(rand.IntN(c.size))[100:][:count], " ") }
	ranked := func(low, high uint64) string { return wordOf(low + rand.Uint64N(high-low)) }
	for _, kind := range []struct {
		name   string
		by     *client.Client
		filter *repov2.DocumentFilter
		query  func() string
	}{
		{"a word of rank 1,000 to 10,000", c.Client, nil, func() string { return ranked(1000, 10_000) }},
		{"a word of rank 100 to 1,000", c.Client, nil, func() string { return ranked(100, 1000) }},
		{"one of the 10 commonest words", c.Client, nil, func() string { return ranked(0, 10) }},
		{"two words of rank 20 to 500", c.Client, nil, func() string { return ranked(20, 500) + " " + ranked(20, 500) }},
		{"three words from a text", c.Client, nil, func() string { return from(3) }},
		{"a phrase of three from a text", c.Client, nil, func() string { return `"` + from(3) + `"` }},
		{"a word without another", c.Client, nil, func() string { return ranked(100, 1000) + " -" + ranked(20, 100) }},
		{"a word, filtered to 1 in 300", c.Client, &repov2.DocumentFilter{Category: new("7")}, func() string { return ranked(20, 100) }},
		{"a word, for a reader of 1 in 1,000", c.rare, nil, func() string { return ranked(0, 20) }},
	} {
		var samples []float64
		for start := time.Now(); time.Since(start) < *span/4; {
			req, began := &docketv1.SearchRequest{AccountId: account, Query: kind.query(), Filter: kind.filter}, time.Now()
			reply, err := kind.by.Search(ctx, req)
			if samples = append(samples, time.Since(began).Seconds()*1000); err != nil {
				return err
			}
			if hits := reply.GetHits(); len(hits) == 0 || !slices.ContainsFunc(hits[0].GetFragments(), (*docketv1.SnippetFragment).GetMatch) {
				return fmt.Errorf("%q has no hit with a match in its snippet", req.GetQuery())
			}
		}
		fmt.Printf("  %7d documents  %-36s %6.1f ms  (95th percentile %.1f)\n", c.size, kind.name, median(samples), percentile(samples, 95))
	}
	return nil
}

func percentile(values []float64, share int) float64 {
	return slices.Sorted(slices.Values(values))[len(values)*share/100]
}

// feedDelay goes by the commit time in each event. That is read just before the commit, on this same machine.
func feedDelay(ctx context.Context, scratch string) error {
	return withStore(ctx, scratch, func(s *store) error {
		var number atomic.Int64
		next := func() *repov2.SaveDocumentRequest {
			n := int(number.Add(1))
			return inProse(saveOf(numbered(n), 0, core), n)
		}
		for _, load := range []struct {
			name string
			save func(until time.Time) error
		}{
			{"one caller's saves", func(until time.Time) (err error) {
				for ; err == nil && time.Now().Before(until); time.Sleep(rand.N(20 * time.Millisecond)) {
					err = s.save(ctx, next())
				}
				return err
			}},
			{"a bulk stream", func(until time.Time) error {
				return s.stream(ctx, func(yield func(*repov2.SaveDocumentRequest) bool) {
					for more := true; more && time.Now().Before(until); {
						more = yield(next())
					}
				})
			}},
		} {
			delays, lags, err := s.observe(ctx, func() error { return load.save(time.Now().Add(*span)) })
			if err != nil {
				return err
			}
			fmt.Printf("  %-20s %6d events: %5.1f ms (95th percentile %.1f); the index lags by %.0f ms (%.0f)\n",
				load.name, len(delays), median(delays), percentile(delays, 95), median(lags), percentile(lags, 95))
		}
		return nil
	})
}

// observe returns the delay of each event, and samples of the index's lag, while work runs.
func (s *store) observe(ctx context.Context, work func() error) (delays, lags []float64, _ error) {
	watching, stop := context.WithCancel(ctx)
	var observers sync.WaitGroup
	observers.Go(func() {
		for event, err := range s.Watch(watching, &docketv1.WatchRequest{AccountId: account, FromNow: true}) {
			if err == nil {
				delays = append(delays, time.Since(event.GetCommittedAt().AsTime()).Seconds()*1000)
			}
		}
	})
	observers.Go(func() {
		for ; watching.Err() == nil; time.Sleep(97 * time.Millisecond) {
			if status, err := s.Searches.GetIndexStatus(watching, &docketv1.GetIndexStatusRequest{AccountId: account}); err == nil {
				lags = append(lags, status.GetLag().AsDuration().Seconds()*1000)
			}
		}
	})
	err := cmp.Or(work(), s.indexed(ctx))
	stop()
	observers.Wait()
	return delays, lags, err
}
