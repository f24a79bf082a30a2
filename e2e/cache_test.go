package e2e

import (
	"errors"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/docket/docket/cmd/docket/host"
	"github.com/docket/docket/e2e/harness"
)

func TestRedisInFrontOfS3(t *testing.T) {
	port := must(harness.Ports(1))[0]
	f, relay := onS3(t, func(c *host.Config) { c.RedisURL = "redis://" + harness.Loopback(port) })
	server := f.adopt(harness.Start(harness.Command("redis-server", nil, "--bind", "127.0.0.1", "--port", port, "--dir", t.TempDir(), "--save", "")))
	f.NoError(server.AwaitPort(f.ctx, harness.Loopback(port)))
	cache := redis.NewClient(&redis.Options{Addr: harness.Loopback(port)})
	defer cache.Close()
	fetches := func(id string, want []byte) (count int) {
		before := len(relay.Seen())
		f.Equal(digest(want), digest(f.download(id)))
		for _, req := range relay.Seen()[before:] {
			if req.Method == http.MethodGet && strings.Contains(req.URL.Path, "/documents/") {
				count++
			}
		}
		return count
	}
	f.file("d", secretFile)
	f.Zero(fetches("d", secretFile), "a write fills it")
	f.NoError(cache.FlushAll(f.ctx).Err())
	f.Equal([]int{1, 0}, []int{fetches("d", secretFile), fetches("d", secretFile)}, "and so does a read")
	key := cache.Keys(f.ctx, "*").Val()[0]
	f.NoError(cache.SetRange(f.ctx, key, 5, "damage").Err())
	f.Equal(1, fetches("d", secretFile))
	f.NotContains(cache.Get(f.ctx, key).Val(), "damage")

	// fsck looks behind a good copy.
	f.NoError(cache.Set(f.ctx, key, secretFile, 0).Err())
	path := inBucket(f.config.S3Bucket, f.keys(f.config.S3Bucket)[0])
	f.NoError(os.Truncate(path, 5))
	f.Contains(f.findings("fsck"), "d (")
	f.NoError(errors.Join(os.WriteFile(path, secretFile, 0o600), cache.Set(f.ctx, key, secretFile, 0).Err(), cache.Save(f.ctx).Err()))

	_ = server.Stop(syscall.SIGKILL)
	f.file("e", noise(100_000))
	f.Equal([]int{1, 1}, []int{fetches("d", secretFile), fetches("e", noise(100_000))})
	f.Contains(f.readyz(f.config.HTTP.Addr().String()), "redis: it does not answer")
	f.remove("d")
	req := purgeOf(f.at("d"))
	f.False(must(f.admin().Purge(f.ctx, req)).GetReceipt().GetComplete(), "Redis may come back with its copy, as this one does")
	f.adopt(server.Again())
	f.drained(req.GetPurgeId())
	f.Empty(must(cache.Get(f.ctx, key).Result()))
	f.Empty(f.traces())
}
