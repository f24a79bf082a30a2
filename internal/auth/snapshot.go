package auth

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/docket/docket/internal/document"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// tokenPrefix marks a token as this store's, so that one which has been taken out of the policy is sent to no provider.
const tokenPrefix = "dkt_"

// GenerateToken returns a new token, and its entry for the access policy.
func GenerateToken(name string) (token string, entry *docketv1.Principal) {
	token = tokenPrefix + rand.Text()
	digest := sha256.Sum256([]byte(token))
	return token, &docketv1.Principal{Name: name, TokenSha256: hex.EncodeToString(digest[:])}
}

// Files are the paths of the access policy and of the account bindings. Either may be empty.
type Files struct {
	Policy, Bindings string
}

// fileContents are what the files hold.
type fileContents struct {
	policy, bindings string
}

func (f Files) read() (fileContents, error) {
	policy, err := readFile(f.Policy)
	if err != nil {
		return fileContents{}, fmt.Errorf("PROTOMOLT_ACCESS_POLICY: %w", err)
	}
	bindings, err := readFile(f.Bindings)
	if err != nil {
		return fileContents{}, fmt.Errorf("PROTOMOLT_ACCOUNT_BINDINGS: %w", err)
	}
	return fileContents{string(policy), string(bindings)}, nil
}

// snapshot is what the files say. It never changes.
type snapshot struct {
	source fileContents
	// names holds each token's principal, by the token's digest.
	names    map[[sha256.Size]byte]string
	callers  map[string]*Caller
	bindings []*docketv1.AccountBinding
}

func (f Files) parse(source fileContents) (*snapshot, error) {
	var (
		policy   docketv1.AccessPolicy
		bindings docketv1.AccountBindings
	)
	if err := decode(f.Policy, []byte(source.policy), &policy); err != nil {
		return nil, fmt.Errorf("PROTOMOLT_ACCESS_POLICY: %w", err)
	}
	if err := decode(f.Bindings, []byte(source.bindings), &bindings); err != nil {
		return nil, fmt.Errorf("PROTOMOLT_ACCOUNT_BINDINGS: %w", err)
	}
	r := &snapshot{source: source, names: map[[sha256.Size]byte]string{}, callers: map[string]*Caller{}, bindings: bindings.GetBindings()}
	for _, entry := range policy.GetPrincipals() {
		digest, _ := hex.DecodeString(entry.GetTokenSha256()) // its rule has checked the digits
		r.names[[sha256.Size]byte(digest)] = entry.GetName()
	}
	// Names that differ in case alone would share an identity.
	indexes := map[string]int{}
	for i, binding := range r.bindings {
		name := document.FoldIdentity(binding.GetPrincipal())
		if first, twice := indexes[name]; twice {
			return nil, fmt.Errorf("PROTOMOLT_ACCOUNT_BINDINGS: %s: bindings[%d].principal: %q is bound already, by bindings[%d]; make them one",
				f.Bindings, i, strings.TrimSpace(binding.GetPrincipal()), first)
		}
		indexes[name], r.callers[binding.GetPrincipal()] = i, newBoundCaller(binding)
	}
	for _, entry := range policy.GetPrincipals() {
		if at, alike := indexes[document.FoldIdentity(entry.GetName())]; alike && r.callers[entry.GetName()] == nil {
			return nil, fmt.Errorf("PROTOMOLT_ACCOUNT_BINDINGS: %s: bindings[%d].principal: the policy spells it %q", f.Bindings, at, entry.GetName())
		}
	}
	return r, nil
}

func (r *snapshot) getCaller(name string) *Caller {
	if known := r.callers[name]; known != nil {
		return known
	}
	return &Caller{Name: name}
}
