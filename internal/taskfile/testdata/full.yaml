# Every key, each with a value that is not its default.
tasks:
  dist:
    into: build/dist
    from:
      - café
      - path: theme.zip
        into: theme
        optional: true
        unzip: true
        strip: 1
        flatten: true
        include: '**/*.css'
        exclude: [old/]
        rename: {match: '^_', to: x}
        expand: {a: b}
        tokens: {C: d}
        matching: {include: '*.css', filePermissions: 400}
        filePermissions: 600
        dirPermissions: 700
        includeEmptyDirs: true
        caseSensitive: false
        symlinks: skip
        duplicates: first
    include: ['**']
    exclude:
      - '**/*.log' # too noisy
    preserve:
      include: ['extraDir/**', 'dir1/**']
      exclude: [dir1/extra.txt]
    defaultExcludes: gradle
    symlinks: follow
    duplicates: warn
    compare: content
    delete: false
    deleteFirst: true
    allowEmpty: true
    maxDelete: 0
    times: false
    fsync: true
    includeEmptyDirs: false
    caseSensitive: false
    filePermissions: '644'
    dirPermissions: 0755
    gitignore: true
    ignoreFile: .distignore
    backupDir: ../backup
    exec: |
      make
      make check
    rename:
      - {match: '\.sh$', to: ''}
    expand: {version: 1.10}
    tokens: {NAME: treesync}
    matching:
      - {include: ['**/*.in'], exclude: a.in, expand: {}, tokens: {E: ''}, filePermissions: 0o755}
