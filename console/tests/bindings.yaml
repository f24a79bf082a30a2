bindings:
  - principal: editor
    account_ids: [demo-finance, demo-research, demo-library, lab]
    acl_identities: [{ identity: editors }]
    intake_writers:
      - { account_id: lab, datasource_id: files, allow_create: true }
      - { account_id: lab, datasource_id: mail, connector_id: imap }
  - principal: reader
    account_ids: [demo-finance, lab]
