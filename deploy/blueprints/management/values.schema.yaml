# A service account's ID has at most 30 characters, and -cnrm-system takes 12.
required: [name, project, location]
properties:
  name:
    pattern: '^[a-z]([-a-z0-9]{0,16}[a-z0-9])?$'
    description: The cluster's name. It starts with a lower-case letter, holds only those, digits and hyphens, ends in a letter or digit, and has at most 18 characters.
  project:
    pattern: '^[a-z][-a-z0-9]{4,28}[a-z0-9]$'
    description: The ID of the cluster's project, of 6 to 30 characters.
  location:
    pattern: '^[a-z]+-[a-z]+[0-9]+(-[a-z])?$'
    description: A zone, such as us-central1-a, or a region, such as us-central1.
