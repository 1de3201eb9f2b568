"""The field's standard data sets, read from the packages of the extra `data`."""

REGISTRY = {
    "nmf-faces": "zoo:nmf_faces",
    "nmf-reuters": "zoo:nmf_reuters",
    "nmf-leukemia": "zoo:nmf_leukemia",
    "cp-indian-pines": "zoo:cp_indian_pines",
    "cp-kinetic": "zoo:cp_kinetic",
    "smf-leukemia": "zoo:smf_leukemia",
}
