package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"syscall"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/docket/docket/e2e/harness"
)

const peerBucket = "bench"

var peers = map[string]func(context.Context, string) (*harness.S3, error){"minio": harness.StartMinIO, "seaweedfs": harness.StartSeaweedFS}

// peer is an S3 server with a versioned bucket. Its put and get only sign and
// send, since a full SDK would take processor time that the server could use.
type peer struct {
	*harness.S3
	http   *http.Client
	signer *signer.Signer
}

// withPeers lends every peer, each on its own folder in dir.
func withPeers(ctx context.Context, dir string, use func([]*peer) error) error {
	var started []*peer
	for name := range peers {
		p, err := startPeer(ctx, name, dir)
		if err != nil {
			return err
		}
		defer p.stop()
		started = append(started, p)
	}
	return use(started)
}

// startPeer runs one of peers on its own folder in dir.
func startPeer(ctx context.Context, name, dir string) (*peer, error) {
	server, err := peers[name](ctx, filepath.Join(dir, name))
	if err != nil {
		return nil, err
	}
	if err = server.MakeBucket(ctx, peerBucket); err == nil {
		_, err = server.Client.PutBucketVersioning(ctx, &s3.PutBucketVersioningInput{
			Bucket: aws.String(peerBucket), VersioningConfiguration: &types.VersioningConfiguration{Status: types.BucketVersioningStatusEnabled},
		})
	}
	if err != nil {
		server.Close()
		return nil, fmt.Errorf("%s: %w", server.Name, err)
	}
	return &peer{S3: server, http: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: callers}}, signer: signer.NewSigner()}, nil
}

func (p *peer) stop() {
	_ = p.Signal(syscall.SIGCONT)
	_ = p.Stop(syscall.SIGINT)
}

// put keeps trying for a while, since SeaweedFS refuses writes on and off as it starts.
func (p *peer) put(ctx context.Context, key string, content []byte) error {
	for tries := 30; ; tries-- {
		if err := p.do(ctx, http.MethodPut, key, content, io.Discard); err == nil || tries == 0 || ctx.Err() != nil {
			return err
		}
		time.Sleep(time.Second)
	}
}

func (p *peer) get(ctx context.Context, key string, to io.Writer) error {
	return p.do(ctx, http.MethodGet, key, nil, to)
}

func (p *peer) do(ctx context.Context, method, key string, body []byte, to io.Writer) error {
	req, err := http.NewRequestWithContext(ctx, method, p.Endpoint+"/"+peerBucket+"/"+key, bytes.NewReader(body))
	if err != nil {
		return err
	}
	sum := sha256.Sum256(body)
	digest := hex.EncodeToString(sum[:])
	req.Header.Set("X-Amz-Content-Sha256", digest)
	keys := aws.Credentials{AccessKeyID: harness.AccessKey, SecretAccessKey: harness.SecretKey}
	if err := p.signer.SignHTTP(ctx, keys, req, digest, "s3", "us-east-1", time.Now()); err != nil {
		return err
	}
	return exchange(p.http, req, to)
}

// exchange sends a request, and copies the body of a 200 to a writer.
func exchange(client *http.Client, req *http.Request, to io.Writer) error {
	response, err := client.Do(req)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, err := io.ReadAll(response.Body)
		return errors.Join(fmt.Errorf("%s: %s", response.Status, text), err)
	}
	_, err = io.Copy(to, response.Body)
	return err
}
