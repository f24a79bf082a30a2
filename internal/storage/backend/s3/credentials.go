package s3

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/docket/docket/internal/platform/errs"
)

// keyLife is how long keys that never expire are used before they are read again. A refusal ends it at once.
const keyLife = time.Minute

var errNoCredentials error = errs.Literal("no credentials")

// reference finds keys afresh each time that it is asked, so that they can rotate.
type reference struct {
	ref, region string
}

func (r reference) Retrieve(ctx context.Context) (keys aws.Credentials, err error) {
	if prefix, ok := strings.CutPrefix(r.ref, "env:"); ok {
		keys, err = fromEnvironment(prefix)
	} else {
		keys, err = r.fromProfile(ctx, strings.TrimPrefix(r.ref, "profile:"))
	}
	if !keys.CanExpire {
		keys.CanExpire, keys.Expires = true, time.Now().Add(keyLife)
	}
	return keys, err
}

func fromEnvironment(prefix string) (aws.Credentials, error) {
	id, secret := prefix+"_ACCESS_KEY_ID", prefix+"_SECRET_ACCESS_KEY"
	keys := aws.Credentials{AccessKeyID: os.Getenv(id), SecretAccessKey: os.Getenv(secret), SessionToken: os.Getenv(prefix + "_SESSION_TOKEN")}
	if !keys.HasKeys() {
		return keys, fmt.Errorf("%w: this host needs %s and %s", errNoCredentials, id, secret)
	}
	return keys, nil
}

// fromProfile takes the usual AWS credentials if there is no name.
func (r reference) fromProfile(ctx context.Context, name string) (keys aws.Credentials, err error) {
	loaded, err := config.LoadDefaultConfig(ctx, config.WithSharedConfigProfile(name), config.WithDefaultRegion(r.region))
	if err == nil {
		keys, err = loaded.Credentials.Retrieve(ctx)
	}
	// The cause is not wrapped, since any HTTP status in it is not the bucket's.
	switch {
	case err == nil:
		return keys, nil
	case name == "":
		return keys, fmt.Errorf("%w: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE: %s", errNoCredentials, err.Error())
	default:
		return keys, fmt.Errorf("%w: this host needs the AWS profile %q: %s", errNoCredentials, name, err.Error())
	}
}

// freshSigner remembers nothing. The SDK's keeps a signing key for a day by the key's id, and so misses a new secret under the same id.
type freshSigner struct{}

func (freshSigner) SignHTTP(ctx context.Context, keys aws.Credentials, req *http.Request, payloadHash, service, region string,
	at time.Time, options ...func(*signer.SignerOptions),
) error {
	fresh := signer.NewSigner(func(o *signer.SignerOptions) { o.DisableURIPathEscaping = true })
	return fresh.SignHTTP(ctx, keys, req, payloadHash, service, region, at, options...)
}
