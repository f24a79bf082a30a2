package auth

import (
	"errors"
	"os"
	"regexp"

	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/platform/textfile"
)

// readFile returns a file's text, and none for no path.
func readFile(path string) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return textfile.ReadText(file)
}

var pastedToken = regexp.MustCompile(tokenPrefix + `\w+`)

// decode keeps a token out of its errors, should someone have pasted one.
func decode(path string, text []byte, into proto.Message) error {
	if err := textfile.Decode(path, text, into); err != nil {
		return errors.New(pastedToken.ReplaceAllString(err.Error(), tokenPrefix+"…"))
	}
	return nil
}
