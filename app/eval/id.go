package eval

import (
	"crypto/rand"
	"net/url"
	"strings"
)

// NewID returns a random id with a prefix that says what it names.
func NewID(prefix string) string { return prefix + "_" + strings.ToLower(rand.Text()[:20]) }

// Path is the page of something in an org: Path("/runs", id, org).
func Path(section, id, org string) string {
	if id != "" {
		section += "/" + url.PathEscape(id)
	}
	if org != DefaultOrg && org != "" {
		section += "?orgId=" + url.QueryEscape(org)
	}
	return section
}
