# Every key, each with a value that is not its default.
vars:
  name: {env: TREESYNC_TEST_UNSET, default: treesync}
tasks:
  dist:
    into: build/dist
    from:
      - café
      - path: theme.zip
        into: theme
        optional: true
        unzip: true
        unpack: true
        files: ['[id].css']
        replace: {match: a, to: b}
        eol: crlf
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
    force: true
    trash: false
    maxDelete: 0
    times: false
    fsync: true
    includeEmptyDirs: false
    caseSensitive: false
    filePermissions: '644'
    dirPermissions: 0755
    gitignore: true
    git: true
    ignoreFile: [.distignore, .dockerignore]
    keepExcluded: true
    perms: false
    chmod: u=rwX,go=rX
    restart: true
    backupDir: ../backup
    exec: |
      make
      make check
    rename:
      - {match: '\.sh$', to: ''}
    expand: {version: 1.10}
    tokens: {NAME: '${name}'}
    replace: {match: ' +$', to: ''}
    eol: lf
    matching:
      - include: ['**/*.in']
        exclude: a.in
        expand: {}
        tokens: {E: ''}
        filePermissions: 0o755
        rename: {match: '\.in$', to: ''}
        replace: {match: c, to: d}
        eol: crlf
