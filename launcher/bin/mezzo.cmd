@echo off
rem The mezzo command. It needs Java 25, in JAVA_HOME or on the PATH. MEZZO_OPTS holds extra JVM flags.
setlocal
set "java=java"
if defined JAVA_HOME set "java=%JAVA_HOME%\bin\java"
set "conf=%~dp0..\conf"

rem The JVM refuses a second garbage collector, and a file of flags might choose one.
set streaming="@%conf%\streaming.args"
(set MEZZO_OPTS & set JAVA_TOOL_OPTIONS & set JDK_JAVA_OPTIONS & set _JAVA_OPTIONS) 2>nul | findstr /r "+Use[A-Za-z1]*GC @ VMOptionsFile= XX:Flags=" >nul && set "streaming="

set tuning="@%conf%\computing.args" "-Dmezzo.internal.compilerDirectives=%conf%\kernels-first.json"
if "%~1"=="convert" set tuning=%streaming%
if "%~1"=="inspect" set tuning=%streaming%

"%java%" "@%conf%\required.args" -XX:+DisplayVMOutputToStderr %tuning% %MEZZO_OPTS% -cp "%~dp0..\lib\*" dev.mezzo.cli.Main %*
exit /b %errorlevel%
