// Package remote lets Sumac read http://, https:// and s3:// URLs wherever a path
// goes, and write to S3. It is a package of its own so that programs which do not
// need it do not link an S3 client.
//
// It contacts only the hosts that a query, its [Config] or the AWS settings name. No
// error shows a credential, or a URL's user or query.
package remote

import (
	"github.com/sumac/sumac"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/objstore"
	"github.com/sumac/sumac/internal/session"
)

// Config says how to reach servers. An empty field is taken from the environment and
// then from the AWS profile, as Amazon's own tools do.
type Config struct {
	// Endpoint is the URL of a server other than Amazon's: AWS_ENDPOINT_URL.
	Endpoint string
	// Region is AWS_REGION. A bucket that says it is in another is looked for there.
	Region string
	// Profile is AWS_PROFILE. If set here, it outranks keys in the environment.
	Profile string
	// These are AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN.
	AccessKeyID, SecretAccessKey, SessionToken string
	// Anonymous signs no request, as happens anyway where no credentials are found.
	Anonymous bool
	// InstanceCredentials asks the metadata service of the machine or its container
	// for credentials, if there are none elsewhere.
	InstanceCredentials bool
	// RedirectHosts are the hosts, besides its own, to which a web server may redirect.
	// One that starts with a dot stands for every host that ends so.
	RedirectHosts []string
}

// WithURLs lets a database use URLs. Under [sumac.WithFileAccess], it may use only
// those at or below the URLs that are listed there.
func WithURLs(config Config) sumac.Option {
	return func(c *session.Config) {
		c.Schemes = func(access format.Access) map[string]objstore.Store {
			transport := newTransport()
			w := newWeb(transport, access, config.RedirectHosts)
			return map[string]objstore.Store{"http": w, "https": w, "s3": newS3(transport, config)}
		}
	}
}
