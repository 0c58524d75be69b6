"""The largest input that the service takes. docs/api.md lists these."""

BODY_BYTES = 16 * 2**20
BODY_PARTS = 30_000  # lists, objects and fields, each of which takes far more memory than its bytes
BODY_VALUES = 2_500_000
LIST_ITEMS = 100_000
UPLOAD_BYTES = 512 * 2**20
UPLOAD_FILES = 20_000
CHANNELS = 4096
CHEMICALS = 1000
MODEL_VALUES = 2**19  # chemicals times channels
MASKS = 1024
EXPOSURE_S = 3600.0
COUNTS = 10**13  # in one exposure
RATE_HZ = 1e12
INFER_ROWS = 20_000
INFER_VALUES = 10**7  # rows times the sum of chemicals and channels, which sets the size of the reply
SWEEP_POINTS = 200
UNFINISHED_WORK = 1000
MONITORS = 8
PAGE_ITEMS = 1000
WAIT_S = 600.0
RESERVATION_S = 86_400.0
NAME_LENGTH = 200
NOTES_LENGTH = 10_000
METADATA_ITEMS = 50
AUDIT_SEARCH = 20_000  # of the newest runs
CSV_COLUMNS = 16_384  # as many as a spreadsheet has
