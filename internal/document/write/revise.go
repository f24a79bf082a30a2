package write

import (
	"bytes"
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/document/derived"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
)

// revision is what a save would commit. Its entries are shared, and are not to be changed.
type revision struct {
	contents *storagev1.Contents
	// changed names the parts that differ from the base in content, state or place.
	changed []string
}

// revise applies a save's changes to the contents that it carries from. A change
// that gives a part what it has already leaves its object and its stamp alone, unless that stamp is older
// than the raw files: a step that finds the same content in new files has still done its work.
func revise(base, changes *storagev1.Contents) revision {
	parts, files := slices.Clone(base.GetParts()), base.GetFiles()
	indexes, changed := indexParts(base), map[document.Key]bool{}
	var written []document.Key
	outdated := derived.NewOutdatedTest(files)
	if slices.ContainsFunc(changes.GetParts(), func(part *storagev1.Part) bool { return getPartKey(part).Part == document.Blobs }) {
		outdated = derived.NewOutdatedTest(changes.GetFiles())
	}
	for _, change := range changes.GetParts() {
		key := getPartKey(change)
		at, known := indexes[key]
		switch {
		case !known:
			indexes[key], parts = len(parts), append(parts, change)
			changed[key] = true
		case key.Part == document.Blobs && slices.ContainsFunc(changes.GetFiles(), isNewFile),
			!isEquivalent(parts[at], change), outdated(parts[at]) && !outdated(change) && !isDeleted(change):
			parts[at], changed[key] = replacePart(parts[at], change), true
		}
		if key.Part == document.Blobs && changed[key] {
			files = changes.GetFiles()
		}
		if isPut(change) {
			written = append(written, key)
		}
	}
	if changed[blobsKey] {
		recordFileHistory(parts, changes, derived.TrackFileHistory(base.GetFiles(), files))
	}
	slices.SortStableFunc(parts, func(a, b *storagev1.Part) int { return cmp.Compare(getPartKey(a).Rank(), getPartKey(b).Rank()) })
	contents := &storagev1.Contents{Parts: parts, Files: files}
	reorder(contents, written, changed)

	result := revision{contents: contents}
	for _, part := range parts {
		if key := getPartKey(part); changed[key] {
			result.changed = append(result.changed, key.String())
		}
	}
	return result
}

// recordFileHistory replaces each of parts that changes do not name with a copy that has its new FileHistory.
func recordFileHistory(
	parts []*storagev1.Part, changes *storagev1.Contents, getHistory func(*storagev1.Part) storagev1.FileHistory,
) {
	named := indexParts(changes)
	for i, part := range parts {
		if _, isNamed := named[getPartKey(part)]; isNamed {
			continue
		}
		if history := getHistory(part); history != part.GetFileHistory() {
			parts[i] = shallowCopy(part)
			parts[i].FileHistory = history
		}
	}
}

// reorder deals the written parts, in the document's order, into the places
// that they hold between them. So a document reads back in the order it was
// saved in, and carried parts stay where they were.
func reorder(contents *storagev1.Contents, written []document.Key, changed map[document.Key]bool) {
	if len(written) < 2 {
		return
	}
	indexes, before := indexParts(contents), slices.Clone(contents.GetParts())
	slots := make([]int, len(written))
	for i, key := range written {
		slots[i] = indexes[key]
	}
	slices.Sort(slots)
	for i, key := range written {
		if slots[i] != indexes[key] {
			contents.Parts[slots[i]], changed[key] = before[indexes[key]], true
		}
	}
}

func isDeleted(part *storagev1.Part) bool {
	return part.GetEntry().GetState() == repov2.PartState_PART_STATE_DELETED
}

// isEquivalent reports whether two parts have the same content, and admission found the same in it.
func isEquivalent(old, change *storagev1.Part) bool {
	if !hasSameContent(old, change) {
		return false
	}
	if isDeleted(change) {
		return true
	}
	isSameSchema := func(a, b *repov2.SchemaReference) bool { return proto.Equal(a, b) }
	return slices.EqualFunc(old.GetEntry().GetSchemas(), change.GetEntry().GetSchemas(), isSameSchema) &&
		len(old.GetEntry().GetOpaqueValues()) == len(change.GetEntry().GetOpaqueValues()) &&
		bytes.Equal(old.GetSourceSha256(), change.GetSourceSha256()) &&
		bytes.Equal(old.GetMarksSha256(), change.GetMarksSha256())
}

func hasSameContent(old, change *storagev1.Part) bool {
	was, is := old.GetEntry(), change.GetEntry()
	return was.GetState() == is.GetState() && was.GetDeletedReason() == is.GetDeletedReason() && (isDeleted(change) || was.GetSha256() == is.GetSha256())
}

// replacePart returns the part that replaces old. A deleted one keeps the proof of what it was.
func replacePart(old, change *storagev1.Part) *storagev1.Part {
	if !isDeleted(change) {
		return change
	}
	entry := shallowCopy(change.GetEntry())
	entry.SizeBytes, entry.Sha256 = old.GetEntry().GetSizeBytes(), old.GetEntry().GetSha256()
	return &storagev1.Part{Entry: entry}
}

// isPut reports whether a change brings new content, where a sourced one has a stamp already.
func isPut(change *storagev1.Part) bool {
	return change.GetObjectId() != nil && change.GetEntry().GetWritten() == nil
}

func getPartKey(part *storagev1.Part) document.Key {
	return document.KeyOf(part.GetEntry().GetSelector())
}

func indexParts(contents *storagev1.Contents) map[document.Key]int {
	indexes := make(map[document.Key]int, len(contents.GetParts()))
	for i, part := range contents.GetParts() {
		indexes[getPartKey(part)] = i
	}
	return indexes
}

func listObjectIDs(contents *storagev1.Contents) (ids []catalog.ID) {
	for _, part := range contents.GetParts() {
		if part.GetObjectId() != nil {
			ids = append(ids, catalog.ID(part.GetObjectId()))
		}
	}
	for _, file := range contents.GetFiles() {
		ids = append(ids, catalog.ID(file.GetObjectId()))
	}
	return ids
}

// findNewObjects returns the objects of a revision that its base does not hold.
func findNewObjects(contents, base *storagev1.Contents) []catalog.ID {
	state := map[catalog.ID]bool{}
	for _, id := range listObjectIDs(base) {
		state[id] = true
	}
	return slices.DeleteFunc(listObjectIDs(contents), func(id catalog.ID) bool { return state[id] })
}

// applyStamp returns contents in which every entry without a stamp has this one.
func applyStamp(contents *storagev1.Contents, stamp *repov2.WriteStamp) *storagev1.Contents {
	result := &storagev1.Contents{Parts: slices.Clone(contents.GetParts()), Files: slices.Clone(contents.GetFiles())}
	for i, part := range result.GetParts() {
		if part.GetEntry().GetWritten() == nil {
			result.Parts[i] = shallowCopy(part)
			result.Parts[i].Entry = shallowCopy(part.GetEntry())
			result.Parts[i].Entry.Written = stamp
		}
	}
	for i, file := range result.GetFiles() {
		if isNewFile(file) {
			result.Files[i] = &storagev1.File{ObjectId: file.GetObjectId(), Entry: shallowCopy(file.GetEntry())}
			result.Files[i].Entry.Written = stamp
		}
	}
	return result
}
