package site

import (
	"path"
	"strings"
	"sync"
)

const (
	utf8Text = "; charset=utf-8"
	// A page says its own charset, which a header would overrule.
	htmlType    = "text/html"
	unknownType = "application/octet-stream"
)

// mediaTypes is ours, as the standard library's depends on the machine's files, which a pod does not have.
var mediaTypes = sync.OnceValue(func() map[string]string {
	byExtension := map[string]string{}
	for mediaType, extensions := range map[string]string{
		htmlType: "html htm", "text/css" + utf8Text: "css", "text/javascript" + utf8Text: "js mjs cjs",
		"text/plain" + utf8Text: "txt", "text/markdown" + utf8Text: "md", "text/csv" + utf8Text: "csv",
		"text/calendar" + utf8Text: "ics", "text/vtt" + utf8Text: "vtt", "application/json": "json map",
		"application/manifest+json": "webmanifest", "application/ld+json": "jsonld", "application/geo+json": "geojson",
		"application/xml": "xml xsl", "application/xhtml+xml": "xhtml", "application/rss+xml": "rss",
		"application/atom+xml": "atom", "application/yaml": "yaml yml", "application/wasm": "wasm",
		"application/pdf": "pdf", "application/zip": "zip", "application/gzip": "gz tgz", "application/epub+zip": "epub",
		"application/vnd.apple.mpegurl": "m3u8", "application/dash+xml": "mpd", "application/vnd.ms-fontobject": "eot",
		"image/svg+xml": "svg", "image/png": "png", "image/jpeg": "jpg jpeg", "image/gif": "gif", "image/webp": "webp",
		"image/avif": "avif", "image/apng": "apng", "image/bmp": "bmp", "image/x-icon": "ico", "image/jxl": "jxl",
		"font/woff2": "woff2", "font/woff": "woff", "font/ttf": "ttf", "font/otf": "otf",
		"video/mp4": "mp4 m4v", "video/webm": "webm", "video/ogg": "ogv", "video/quicktime": "mov", "video/mp2t": "ts",
		"audio/mpeg": "mp3", "audio/mp4": "m4a", "audio/ogg": "ogg oga opus", "audio/wav": "wav", "audio/flac": "flac",
		"model/gltf+json": "gltf", "model/gltf-binary": "glb",
	} {
		for extension := range strings.FieldsSeq(extensions) {
			byExtension["."+extension] = mediaType
		}
	}
	return byExtension
})

// typeByName is "" for a name that says nothing.
func typeByName(name string) string {
	if path.Base(name) == "apple-app-site-association" {
		return "application/json"
	}
	return mediaTypes()[strings.ToLower(path.Ext(name))]
}
