package remote

import (
	"cmp"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/minio/minio-go/v7/pkg/credentials"
	"gopkg.in/ini.v1"

	"github.com/sumac/sumac/internal/fault"
)

// account is where S3 is, and who asks it.
type account struct {
	endpoint  *url.URL
	region    string
	creds     *credentials.Credentials
	anonymous bool
}

// findAccount completes a Config from the environment and the profile. Each source
// of credentials is named here, since the library's default chain would ask the
// metadata service unbidden.
func findAccount(c Config, transport http.RoundTripper) (a account, err error) {
	name := cmp.Or(c.Profile, os.Getenv("AWS_PROFILE"))
	profile := profileSettings(cmp.Or(name, "default"))
	a.region = cmp.Or(c.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"), profile["region"], "us-east-1")
	a.endpoint, err = url.Parse(cmp.Or(c.Endpoint, os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), profile["endpoint_url"], "https://s3.amazonaws.com"))
	if e := a.endpoint; err != nil || e.Scheme != "http" && e.Scheme != "https" || e.Host == "" || e.User != nil || strings.Trim(e.Path, "/") != "" {
		return a, fault.New(fault.Value, "the S3 endpoint (AWS_ENDPOINT_URL) must be a scheme and a host, such as https://storage.example.com:9000")
	}

	if c.AccessKeyID == "" && c.SecretAccessKey == "" && c.Profile == "" {
		c.AccessKeyID, c.SecretAccessKey, c.SessionToken = os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY"), os.Getenv("AWS_SESSION_TOKEN")
	}
	signing := &credentials.CredContext{Client: &http.Client{Transport: transport}}
	signs := func(creds *credentials.Credentials) (bool, error) {
		a.creds = creds
		v, err := creds.GetWithContext(signing)
		return err == nil && v.AccessKeyID != "", err
	}
	if !c.Anonymous {
		if (c.AccessKeyID == "") != (c.SecretAccessKey == "") {
			return a, fault.New(fault.Value, "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY must be given together")
		} else if c.AccessKeyID != "" {
			a.creds = credentials.NewStaticV4(c.AccessKeyID, c.SecretAccessKey, c.SessionToken)
			return a, nil
		}
		// The library's errors can quote a line of the credentials file, so they are not passed on.
		if ok, _ := signs(credentials.NewFileAWSCredentials("", cmp.Or(name, "default"))); ok {
			return a, nil
		}
		if c.InstanceCredentials {
			if ok, err := signs(credentials.NewIAM(os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT"))); !ok {
				return a, fault.New(fault.IO, "the metadata service gave no credentials (%v)", err)
			}
			return a, nil
		}
		if name != "" {
			return a, fault.New(fault.IO, "the AWS profile %q is missing, or gives no credentials: it needs keys, a credential_process or a current SSO login", name)
		}
	}
	a.creds, a.anonymous = credentials.NewStatic("", "", "", credentials.SignatureAnonymous), true
	return a, nil
}

// profileSettings returns a profile's section of the AWS config file, if there is one.
func profileSettings(name string) map[string]string {
	home, _ := os.UserHomeDir() // without it there is no such file
	file, err := ini.LoadSources(ini.LoadOptions{AllowNestedValues: true}, cmp.Or(os.Getenv("AWS_CONFIG_FILE"), filepath.Join(home, ".aws", "config")))
	if err != nil {
		return nil
	}
	if name != "default" || file.HasSection("profile default") {
		name = "profile " + name
	}
	return file.Section(name).KeysHash()
}
