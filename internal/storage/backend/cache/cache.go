// Package cache puts Redis in front of a stack. Redis holds the start of an object under its key, and is never trusted or needed for a read.
package cache

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/docket/docket/internal/storage/backend"
)

const (
	timeout = 500 * time.Millisecond
	// rest is how long reads and writes leave Redis alone after a failure.
	rest = 2 * time.Second
	// barTime is how long a key takes no copy once one has been dropped. That stops a reader that had the bytes in hand.
	barTime = 10 * time.Minute
)

// Redis is one server, for any number of stacks.
type Redis struct {
	client   *redis.Client
	maxBytes int64
	life     time.Duration
	failedAt atomic.Int64
}

// Open returns the server at a URL, which is to keep up to maxBytes of an object for a time. It makes no request.
func Open(url string, maxBytes int64, life time.Duration) (*Redis, error) {
	options, err := redis.ParseURL(url)
	if err != nil {
		// The parser's message may quote the password.
		return nil, errors.New("it is not a URL like redis://USER:PASSWORD@HOST:6379/0")
	}
	options.DialTimeout, options.ReadTimeout, options.WriteTimeout, options.PoolTimeout = timeout, timeout, timeout, timeout
	options.MaxRetries, options.DialerRetries = -1, 1
	return &Redis{client: redis.NewClient(options), maxBytes: maxBytes, life: life}, nil
}

func init() { logging.Disable() }

// Close ends its connections.
func (r *Redis) Close() { _ = r.client.Close() }

// Ping reports whether it answers.
func (r *Redis) Ping(ctx context.Context) error { return r.client.Ping(ctx).Err() }

// try reports whether a command has been made, and has worked.
func (r *Redis) try(ctx context.Context, command func() error) bool {
	if time.Since(time.Unix(0, r.failedAt.Load())) < rest {
		return false
	}
	err := command()
	if err != nil && ctx.Err() == nil {
		r.failedAt.Store(time.Now().UnixNano())
	}
	return err == nil
}

// Wrap returns a stack that reads and writes through the server. The name keeps its keys apart from another's.
func (r *Redis) Wrap(behind backend.Stack, name string) backend.Stack {
	return &cachedStack{Stack: behind, redis: r, prefix: "docket:" + name + ":"}
}

type cachedStack struct {
	backend.Stack
	redis  *Redis
	prefix string
}

func (c *cachedStack) Unwrap() backend.Stack { return c.Stack }

func (c *cachedStack) fits(size int64) bool { return size > 0 && size <= c.redis.maxBytes }

func (c *cachedStack) BufferSize(size int64) int64 {
	if c.fits(size) {
		return c.Stack.BufferSize(size) + size
	}
	return c.Stack.BufferSize(size)
}

func (c *cachedStack) fill(ctx context.Context, key string, data []byte) {
	c.redis.try(ctx, func() error {
		if err := c.redis.client.SetArgs(ctx, c.prefix+key, data, redis.SetArgs{Mode: "NX", TTL: c.redis.life}).Err(); !errors.Is(err, redis.Nil) {
			return err
		}
		return nil
	})
}

func (c *cachedStack) Put(ctx context.Context, key string, body io.Reader, size int64) error {
	if !c.fits(size) {
		return c.Stack.Put(ctx, key, body, size)
	}
	kept := bytes.NewBuffer(make([]byte, 0, size))
	err := c.Stack.Put(ctx, key, io.TeeReader(body, kept), size)
	if err == nil {
		c.fill(ctx, key, kept.Bytes())
	}
	return err
}

func (c *cachedStack) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	var data []byte
	if length == 0 || !c.fits(offset+length) || !c.redis.try(ctx, func() (err error) {
		data, err = c.redis.client.GetRange(ctx, c.prefix+key, offset, offset+length-1).Bytes()
		return err
	}) {
		return c.Stack.Get(ctx, key, offset, length)
	}
	if int64(len(data)) == length {
		return io.NopCloser(bytes.NewReader(data)), nil
	}
	body, err := c.Stack.Get(ctx, key, offset, length)
	if err != nil || offset > 0 {
		return body, err
	}
	defer body.Close()
	data = make([]byte, length)
	n, err := backend.Fill(body, data)
	if err != nil && err != io.EOF { //nolint:errorlint // only the bare one is the object's end
		return nil, err
	}
	c.fill(ctx, key, data[:n])
	return io.NopCloser(bytes.NewReader(data[:n])), nil
}

func (c *cachedStack) blockKey(ctx context.Context, key string) error {
	return c.redis.client.Set(ctx, c.prefix+key, "", barTime).Err()
}

func (c *cachedStack) Evict(ctx context.Context, key string) {
	c.redis.try(ctx, func() error { return c.blockKey(ctx, key) })
}

// Delete fails while Redis is down, since it may come back with its copy.
func (c *cachedStack) Delete(ctx context.Context, key string) error {
	err := c.Stack.Delete(ctx, key)
	if failure := c.blockKey(ctx, key); failure != nil {
		return errors.Join(err, fmt.Errorf("redis: %w", failure))
	}
	return err
}
