required: [name, project, managed-project]
properties:
  name:
    pattern: '^[a-z]([-a-z0-9]{0,16}[a-z0-9])?$'
    description: The management cluster's name. It starts with a lower-case letter, holds only those, digits and hyphens, ends in a letter or digit, and has at most 18 characters.
  project:
    pattern: '^[a-z][-a-z0-9]{4,28}[a-z0-9]$'
    description: The ID of that cluster's project, of 6 to 30 characters.
  managed-project:
    pattern: '^[a-z][-a-z0-9]{4,28}[a-z0-9]$'
    description: The ID of the project to manage, of 6 to 30 characters.
