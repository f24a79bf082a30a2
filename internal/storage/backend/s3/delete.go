package s3

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// Delete takes one key at a time, since DeleteObjects can refuse a key inside a 200.
func (s *Stack) Delete(ctx context.Context, key string) error {
	if _, err := s.AbortUploads(ctx, key, func(other string) (bool, error) { return other != key, nil }); err != nil {
		return err
	}
	deleted, err := s.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &s.config.Bucket, Key: &key})
	if hasCode(err, "NoSuchKey") {
		return nil
	} else if err != nil || (!aws.ToBool(deleted.DeleteMarker) && aws.ToString(deleted.VersionId) == "") {
		return err
	}
	return s.deleteVersions(ctx, key)
}

// deleteVersions is for a bucket that has only hidden the object. The markers go last, so that no try shows it again.
func (s *Stack) deleteVersions(ctx context.Context, key string) error {
	for {
		page, err := s.client.ListObjectVersions(ctx, &s3.ListObjectVersionsInput{Bucket: &s.config.Bucket, Prefix: &key})
		if err != nil {
			return err
		}
		var doomed []*s3.DeleteObjectInput
		add := func(listed, version *string) {
			if aws.ToString(listed) == key {
				doomed = append(doomed, &s3.DeleteObjectInput{Bucket: &s.config.Bucket, Key: &key, VersionId: version})
			}
		}
		for _, version := range page.Versions {
			add(version.Key, version.VersionId)
		}
		for _, marker := range page.DeleteMarkers {
			add(marker.Key, marker.VersionId)
		}
		for _, input := range doomed {
			if _, err := s.client.DeleteObject(ctx, input); err != nil && !hasCode(err, "NoSuchKey", "NoSuchVersion") {
				return err
			}
		}
		if len(doomed) == 0 || !aws.ToBool(page.IsTruncated) {
			return nil
		}
	}
}

// AbortUploads pages through the multipart uploads.
func (s *Stack) AbortUploads(ctx context.Context, prefix string, writing func(string) (bool, error)) (aborted int, _ error) {
	for input := (&s3.ListMultipartUploadsInput{Bucket: &s.config.Bucket, Prefix: &prefix}); ; {
		page, err := s.client.ListMultipartUploads(ctx, input)
		if err != nil {
			return aborted, err
		}
		for _, upload := range page.Uploads {
			busy, err := writing(aws.ToString(upload.Key))
			if err == nil && !busy {
				_, err = s.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &s.config.Bucket, Key: upload.Key, UploadId: upload.UploadId})
				aborted++
			}
			if err != nil && !hasCode(err, "NoSuchUpload") {
				return aborted, err
			}
		}
		if !aws.ToBool(page.IsTruncated) {
			return aborted, nil
		}
		if aws.ToString(page.NextKeyMarker) == aws.ToString(input.KeyMarker) && aws.ToString(page.NextUploadIdMarker) == aws.ToString(input.UploadIdMarker) {
			return aborted, errStuck
		}
		input.KeyMarker, input.UploadIdMarker = page.NextKeyMarker, page.NextUploadIdMarker
	}
}
