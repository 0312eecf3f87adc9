# Out: for each job, an empty file named by a hash of the settings, data and code that it uses
#
# The file is an input of the job, so a new hash reruns it. Unlike a parameter, this still works
# when Snakemake has lost its metadata, or keeps it in another working directory.


rule fingerprint:
    output:
        touch(WORK / "fingerprints/{job}/{digest}"),
    priority: 4
    localrule: True
    message:
        "Planning"
