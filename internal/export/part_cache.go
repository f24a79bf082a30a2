package export

import (
	"context"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/document/codec"
	"github.com/docket/docket/internal/document/typed"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/storage/object"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
)

// partCache is the CORE and the BLOBS of one revision after another. Most carry them from the one before.
type partCache map[repov2.DocumentPart]cachedPart

type cachedPart struct {
	object  catalog.ID
	content *repov2.Document
}

// get returns one of the two, or nil if a revision lacks it.
func (f partCache) get(ctx context.Context, objects *object.Store, part repov2.DocumentPart, contents *storagev1.Contents, refs map[catalog.ID]object.Ref) (*repov2.Document, error) {
	found := typed.Find(contents, document.Key{Part: part})
	if found == nil {
		return nil, nil
	}
	if id := catalog.ID(found.GetObjectId()); f[part].object != id {
		whole, err := objects.ReadAll(ctx, []object.Ref{refs[id]})
		content := &repov2.Document{}
		if err == nil {
			err = errs.Wrap(codec.Merge(content, whole[0]), "decoding a stored part")
		}
		if err != nil {
			return nil, err
		}
		f[part] = cachedPart{id, content}
	}
	return f[part].content, nil
}
