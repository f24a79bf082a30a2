version: v2
lint:
  use:
    - STANDARD
  ignore:
    - buf
    - google
  ignore_only:
    # The contract fixes the reasons' names, which have no prefix.
    ENUM_VALUE_PREFIX:
      - ai/protomolt/proto/repo/v2/error.proto
