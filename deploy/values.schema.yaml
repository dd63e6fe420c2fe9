required: [image]
properties:
  image: {pattern: '^\S+[/:]\S+$', description: "Atrium's image, as `go run ./cmd/atrium-image REPOSITORY` prints it."}
  storage-size: {pattern: '^[0-9]+[MGT]i?$', description: "The size of the volume for SQLite and blobs, such as 100Gi."}
