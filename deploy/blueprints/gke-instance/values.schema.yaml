required: [name, project, location]
properties:
  name:
    pattern: '^[a-z]([-a-z0-9]{0,16}[a-z0-9])?$'
    description: The cluster's name. It starts with a lower-case letter, holds only those, digits and hyphens, ends in a letter or digit, and has at most 18 characters.
  project:
    pattern: '^[a-z][-a-z0-9]{4,28}[a-z0-9]$'
    description: The ID of its project, of 6 to 30 characters.
  location:
    pattern: '^[a-z]+-[a-z]+[0-9]+(-[a-z])?$'
    description: A zone, such as us-central1-a, or a region, such as us-central1.
  bucket-location: {description: "Where the bucket is, such as US or EUROPE-WEST4."}
  machine-type: {description: The machine of the general pool.}
  max-nodes: {type: integer, minimum: 1, description: The most nodes that the general pool has in each zone.}
  gpu-machine-type: {description: The machine of the GPU pool.}
  gpu-type: {description: The GPU of that machine.}
  max-gpu-nodes: {type: integer, minimum: 1, description: "The most nodes that the GPU pool has in each zone. It shrinks to none."}
