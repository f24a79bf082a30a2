package policy

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/gabriel-vasile/mimetype"

	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// HeadBytes is how much of a file CheckFile looks at. An office file's first member may be a large picture.
const HeadBytes = 1 << 20

const anyBytes, plainText = "application/octet-stream", "text/plain"

func init() { mimetype.SetLimit(HeadBytes) }

var mediaPattern = regexp.MustCompile(`^(\*/\*|[\w.+-]+/(\*|[\w!#$&^.+-]+))$`)

// normalizeMediaType returns a media type without its parameters, in the spelling that detection has for it.
func normalizeMediaType(text string) string {
	text, _, _ = strings.Cut(text, ";")
	if text = strings.ToLower(strings.TrimSpace(text)); mimetype.Lookup(text) != nil {
		text, _, _ = strings.Cut(mimetype.Lookup(text).String(), ";")
	}
	return text
}

func parsePattern(text string) (string, error) {
	if !mediaPattern.MatchString(normalizeMediaType(text)) {
		return "", fmt.Errorf("%q is not a media type like application/pdf, image/* or */*", text)
	}
	return normalizeMediaType(text), nil
}

// listMatchingPatterns returns those that match a media type, closest first.
func listMatchingPatterns(name string) []string {
	family, _, _ := strings.Cut(name, "/")
	return []string{name, family + "/*", "*/*"}
}

// HasFileRules reports whether the policy says anything of raw files.
func (p *Policy) HasFileRules() bool { return len(p.allowed)+len(p.caps) > 0 }

func (p *Policy) allows(name string) bool {
	return len(p.allowed) == 0 || slices.ContainsFunc(listMatchingPatterns(name), func(match string) bool { return slices.Contains(p.allowed, match) })
}

func (p *Policy) getMaxBytes(name string) int64 {
	for _, match := range listMatchingPatterns(name) {
		if limit, ok := p.caps[match]; ok {
			return limit
		}
	}
	return math.MaxInt64
}

// getLargestMaxBytes returns the most bytes that a file of any allowed type may have.
func (p *Policy) getLargestMaxBytes() (limit int64) {
	candidates := slices.Concat(p.allowed, []string{"*/*"})
	for name := range p.caps {
		candidates = append(candidates, name)
	}
	for _, name := range candidates {
		if p.allows(name) {
			limit = max(limit, p.getMaxBytes(name))
		}
	}
	return limit
}

// GetStatedType returns a blob's media type in its usual spelling, or nothing if the blob says nothing of its bytes.
func GetStatedType(blob *repov2.Blob) string {
	return strings.TrimPrefix(normalizeMediaType(blob.GetMimeType()), anyBytes)
}

// NewSizeCheck returns the test of a file's size that needs none of its bytes. It returns what is wrong, or nil.
func (p *Policy) NewSizeCheck(path string, blob *repov2.Blob) func(size int64) *repov2.Violation {
	if name := GetStatedType(blob); name != "" {
		return p.newTypeCheck(path, name, "the file is stated to be "+name)
	}
	return newLimitCheck(path, p.getLargestMaxBytes(), "whatever the file is")
}

func (p *Policy) newTypeCheck(path, name, finding string) func(size int64) *repov2.Violation {
	if p.allows(name) {
		return newLimitCheck(path, p.getMaxBytes(name), finding)
	}
	return func(int64) *repov2.Violation {
		return &repov2.Violation{
			FieldPath: path + ".mime_type", RuleId: "policy.media_type",
			Message: fmt.Sprintf("%s, and the account's policy allows only %s", finding, strings.Join(p.allowed, ", ")),
		}
	}
}

func newLimitCheck(path string, limit int64, finding string) func(size int64) *repov2.Violation {
	return func(size int64) *repov2.Violation {
		if size <= limit {
			return nil
		}
		return &repov2.Violation{
			FieldPath: path + ".size_bytes", RuleId: "policy.max_bytes",
			Message: fmt.Sprintf("%s, the account's policy allows it %d bytes, and it has more", finding, limit),
		}
	}
}

// CheckFile returns what is wrong with a raw file that begins with head, or nil.
func (p *Policy) CheckFile(path string, blob *repov2.Blob, head []byte) *repov2.Violation {
	name := p.chooseMediaType(GetStatedType(blob), mimetype.Detect(head))
	return cmp.Or(p.newTypeCheck(path, name, "the file's bytes are "+name)(blob.GetSizeBytes()), p.NewSizeCheck(path, blob)(blob.GetSizeBytes()))
}

// chooseMediaType lets a stated type choose only where the bytes cannot: among kinds of text, and for a type that the policy names and that has no known signature.
func (p *Policy) chooseMediaType(stated string, found *mimetype.MIME) string {
	_, capped := p.caps[stated]
	isText, custom := false, (capped || slices.Contains(p.allowed, stated)) && mimetype.Lookup(stated) == nil
	for kind := found; kind != nil; kind = kind.Parent() {
		isText = isText || kind.Is(plainText)
	}
	if saysText := strings.HasPrefix(stated, "text/"); (saysText && isText) || (!saysText && custom && (isText || found.Is(anyBytes))) {
		return stated
	}
	return normalizeMediaType(found.String())
}
