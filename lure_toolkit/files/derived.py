"""The header of a DICOM image that is derived from another, as part 3 of the standard asks."""

from copy import deepcopy
from datetime import datetime
from typing import Any

from pydicom import Dataset, FileMetaDataset, uid

# Elements that describe the old pixels, as half-open ranges of tags.
_STALE = (
    slice(0x00280106, 0x0028010A),  # least and greatest values
    slice(0x00880200, 0x00880201),  # icon
    slice(0xFFFAFFFA, 0xFFFCFFFD),  # signatures and padding
)
_PALETTE = slice(0x00281101, 0x00281225)
_DESCRIPTION = "Processed with lure_toolkit"
_SMOOTHING = "113087", "Smoothing"
_SOURCE_IMAGE = "121322", "Source image for image processing operation"
_LOSSY_METHODS = {
    uid.JPEGBaseline8Bit: "ISO_10918_1",
    uid.JPEGExtended12Bit: "ISO_10918_1",
    uid.JPEGLSNearLossless: "ISO_14495_1",
    uid.JPEG2000: "ISO_15444_1",
    uid.HTJ2K: "ISO_15444_15",
}
_MAY_BE_LOSSLESS = uid.JPEG2000, uid.HTJ2K


def note_lossy_compression(dataset: Dataset, plain_bytes: int) -> None:
    """Record the loss that only the transfer syntax shows, since the output has another one."""
    syntax, stated = dataset.file_meta.TransferSyntaxUID, dataset.get("LossyImageCompression")
    if syntax not in _LOSSY_METHODS or (stated == "00" and syntax in _MAY_BE_LOSSLESS):
        return
    dataset.LossyImageCompression = "01"
    if not dataset.get("LossyImageCompressionMethod"):
        dataset.LossyImageCompressionMethod = _LOSSY_METHODS[syntax]
    if not dataset.get("LossyImageCompressionRatio"):
        dataset.LossyImageCompressionRatio = f"{plain_bytes / len(dataset.PixelData):.4g}"


def derive(source: Dataset, run: str) -> Dataset:
    """Copy a header, marked as derived and with references to its source.

    All that one `run` derives from one series lies in one new series.
    """
    dataset = Dataset()
    for element in source:
        dataset.add(deepcopy(element))
    for tags in _STALE:
        del dataset[tags]
    if source.PhotometricInterpretation == "PALETTE COLOR":  # a supplemental palette stays
        del dataset[_PALETTE]
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.ImageType = _as_derived(source.get("ImageType"))
    series = source.get("SeriesInstanceUID")
    dataset.SeriesInstanceUID = uid.generate_uid(entropy_srcs=(series and [series, run]) or None)
    for keyword in ("ConcatenationUID", "SOPInstanceUIDOfConcatenationSource"):
        if keyword in source:
            setattr(dataset, keyword, uid.generate_uid(entropy_srcs=[source[keyword].value, run]))
    now = datetime.now()
    dataset.InstanceCreationDate, dataset.InstanceCreationTime = f"{now:%Y%m%d}", f"{now:%H%M%S}"
    dataset.DerivationDescription = _DESCRIPTION
    dataset.SourceImageSequence = [_reference(source, purpose=True)]
    if "SharedFunctionalGroupsSequence" in source or "PerFrameFunctionalGroupsSequence" in source:
        _derive_frames(dataset, source)
    return dataset


def _derive_frames(dataset: Dataset, source: Dataset) -> None:
    """Mark each frame of an enhanced object as derived from the same frame of its source."""
    shared = dataset.get("SharedFunctionalGroupsSequence") or []
    if not dataset.get("PerFrameFunctionalGroupsSequence"):
        count = int(source.get("NumberOfFrames") or 1)
        dataset.PerFrameFunctionalGroupsSequence = [Dataset() for _ in range(count)]
    for group in (*shared, *dataset.PerFrameFunctionalGroupsSequence):
        group.pop("DerivationImageSequence", None)
        for element in group.iterall():
            if element.keyword == "FrameType":
                element.value = _as_derived(element.value)
    for number, group in enumerate(dataset.PerFrameFunctionalGroupsSequence, 1):
        frame = _reference(source, purpose=True)
        frame.ReferencedFrameNumber, frame.SpatialLocationsPreserved = number, "YES"
        derivation = _item(DerivationDescription=_DESCRIPTION, SourceImageSequence=[frame])
        derivation.DerivationCodeSequence = [_code(*_SMOOTHING)]
        group.DerivationImageSequence = [derivation]

    # Each instance that a frame refers to is also listed once, under its series and its study.
    series = {"SeriesInstanceUID": source.get("SeriesInstanceUID")}
    evidence = _item(**series, ReferencedSOPSequence=[_reference(source)])
    study = _item(StudyInstanceUID=source.get("StudyInstanceUID"))
    study.ReferencedSeriesSequence = [evidence]
    dataset.SourceImageEvidenceSequence = [study]
    listed = _item(**series, ReferencedInstanceSequence=[_reference(source)])
    dataset.ReferencedSeriesSequence = [*dataset.get("ReferencedSeriesSequence", []), listed]


def _as_derived(kinds: Any) -> list[str]:
    return ["DERIVED", *((None if isinstance(kinds, str | None) else kinds[1:]) or ["SECONDARY"])]


def _reference(source: Dataset, *, purpose: bool = False) -> Dataset:
    reference = _item(ReferencedSOPClassUID=source.get("SOPClassUID"))
    reference.ReferencedSOPInstanceUID = source.get("SOPInstanceUID")
    if purpose:
        reference.PurposeOfReferenceCodeSequence = [_code(*_SOURCE_IMAGE)]
    return reference


def _code(value: str, meaning: str) -> Dataset:
    return _item(CodeValue=value, CodingSchemeDesignator="DCM", CodeMeaning=meaning)


def _item(**elements: Any) -> Dataset:
    item = Dataset()
    for keyword, value in elements.items():
        setattr(item, keyword, value)
    return item
